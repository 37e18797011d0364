#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "checkpoint/weights.h"

namespace headroom::interop {

// Maps a prefix of tensor names in another toolkit to the prefix in headroom. Both consist of whole
// dot-separated parts, and `*` matches any one part.
struct Alias {
  std::string theirs, ours;
};
using Aliases = std::vector<Alias>;

// The tensors of other sources, renamed, joined or split. No values are copied until they are read.
class TensorView final : public formats::TensorSource {
 public:
  explicit TensorView(std::string origin) : origin_(std::move(origin)) {}
  explicit TensorView(std::unique_ptr<TensorSource> source);

  std::string origin() const override { return origin_; }
  std::map<std::string, formats::Dimensions> shapes() const override;
  std::vector<float> read(const std::string& name, int64_t first, int64_t count) const override;

  bool has(const std::string& name) const { return tensors_.contains(name); }
  const formats::Dimensions& shape(const std::string& name) const;

  // These refuse to give two tensors one name. The first alias that fits a name applies.
  void include(std::unique_ptr<TensorSource> source);
  void add(const std::string& name, formats::Dimensions shape, std::vector<float> values);
  void rename_to_ours(const Aliases& aliases);
  void rename_to_theirs(const Aliases& aliases);
  void add_prefix(const std::string& prefix);

  // Takes out what torch.compile, DistributedDataParallel, FSDP and the like add to names.
  void drop_wrappers();
  void drop(const std::function<bool(std::string_view name)>& unwanted);

  // Moves a row, and shifts the rows in between by one. A tensor that is missing or too small is
  // left as it is, so that loading refuses it.
  void move_row(const std::string& name, int from, int to);

  // headroom has one qkv_proj where Transformers has q_proj, k_proj and v_proj.
  void stack_projections();
  // Each of the three gets all of a tensor that `is_shared`.
  void split_projections(const std::function<bool(std::string_view name)>& is_shared = {});

  // BatchNorm's num_batches_tracked, which nothing reads while the momentum is a number.
  void drop_batch_counts();
  void add_batch_counts();

 private:
  struct Run {
    std::function<std::vector<float>(int64_t first, int64_t count)> read;
    int64_t size;
  };
  struct Tensor {
    formats::Dimensions shape;
    std::vector<Run> runs;  // End to end.
  };

  static std::vector<float> read(const Tensor& tensor, int64_t first, int64_t count);
  void insert(const std::string& name, Tensor tensor);
  void rename(const Aliases& aliases, std::string Alias::*from, std::string Alias::*to);
  std::vector<std::string> names_with(std::string_view part) const;

  std::string origin_;
  std::map<std::string, Tensor> tensors_;
};

}  // namespace headroom::interop
