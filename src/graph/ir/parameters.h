#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/random.h"

namespace headroom::graph {

// A trained tensor: its place in the flat buffers of weights and gradients.
struct Parameter {
  int64_t offset = 0;
  int64_t size = 0;  // 0 for one that is absent, such as an optional bias.
  int rows = 0;      // Its first dimension.

  explicit operator bool() const { return size > 0; }
  // A frozen parameter lies before the trained ones in the weight buffer, and its gradient is not
  // kept.
  bool frozen() const { return offset < 0; }
  int columns() const { return static_cast<int>(size / rows); }
};

// A vector that is updated from the data and not by a gradient, such as BatchNorm's running mean.
struct Statistic {
  int64_t offset = 0;
  int size = 0;
};

struct Initializer {
  // kSinusoids encodes each row's number, in sines and then cosines (Vaswani et al., 2017).
  enum class Kind { kConstant, kUniform, kNormal, kSinusoids };
  Kind kind = Kind::kConstant;
  float scale = 0;  // The value, the bound, or the standard deviation.
  // The elements from `patch_first` to before `patch_end` start as `patch_value` instead.
  int64_t patch_first = 0, patch_end = 0;
  float patch_value = 0;

  static Initializer constant(float value) { return {Kind::kConstant, value}; }
  static Initializer normal(float deviation) { return {Kind::kNormal, deviation}; }
  // PyTorch's default for linear and convolution layers.
  static Initializer for_fan_in(int64_t inputs);
  Initializer with_patch(int64_t first, int64_t end, float value) const {
    return {kind, scale, first, end, value};
  }
};

struct NamedTensor {
  std::string name;
  std::vector<int64_t> shape;
  int64_t offset, size;
  Initializer initializer;

  bool frozen() const { return offset < 0; }
  // Returns `count` initial values, from element `first` on. Their random draws depend only on the
  // seed and the tensor's name.
  std::vector<float> initial_values(uint64_t seed, int64_t first, int64_t count) const;
};

// The names, shapes and places of a model's tensors. It holds no values.
class ParameterSet {
 public:
  static constexpr int64_t kAlignment = 128;  // Elements: 256 bytes in bf16.

  using IsFrozen = std::function<bool(const std::string& name)>;
  ParameterSet() = default;
  explicit ParameterSet(IsFrozen is_frozen, bool has_base = false)
      : is_frozen_(std::move(is_frozen)), has_base_(has_base) {}

  // Whether the frozen parameters belong to a base model, which is stored apart from checkpoints.
  bool has_base() const { return has_base_; }
  bool is_in_base(const NamedTensor& tensor) const { return has_base_ && tensor.frozen(); }

  // Parameters should be added in the order of their use. The backward pass then completes the flat
  // gradient from its end, so reducing it across ranks can start early.
  Parameter add(std::string name, std::vector<int64_t> shape, Initializer initializer);
  Statistic add_statistic(std::string name, int size, float initial);

  const std::vector<NamedTensor>& parameters() const { return parameters_; }
  const std::vector<NamedTensor>& statistics() const { return statistics_; }

  int64_t count() const;  // The number of weights, frozen or not.
  // The buffer sizes in elements. The trained and the frozen parameters include alignment padding.
  int64_t flat_size() const { return flat_size_; }
  int64_t frozen_size() const { return frozen_size_; }
  int64_t statistics_size() const { return statistics_size_; }

 private:
  IsFrozen is_frozen_;
  bool has_base_ = false;
  std::vector<NamedTensor> parameters_, statistics_;
  int64_t flat_size_ = 0, frozen_size_ = 0, statistics_size_ = 0;
};

}  // namespace headroom::graph
