#include "families/average_models.h"

#include "base/error.h"
#include "base/text.h"

#include "families/open_model.h"
#include "formats/tensor_files.h"
#include "interop/comparison.h"
#include "io/new_path.h"

namespace headroom::families {
namespace {

class Mean final : public formats::TensorSource {
 public:
  explicit Mean(const std::vector<interop::SavedModel>& models) : models_(models) {}

  std::string origin() const override { return "the average"; }
  std::map<std::string, formats::Dimensions> shapes() const override {
    return models_.front().weights->shapes();
  }
  std::vector<float> read(const std::string& name, int64_t first, int64_t count) const override {
    std::vector<double> sums(count);
    for (const interop::SavedModel& model : models_) {
      const std::vector<float> values = model.weights->read(name, first, count);
      for (int64_t i = 0; i < count; ++i) sums[i] += values[i];
    }
    for (double& sum : sums) sum /= static_cast<double>(models_.size());
    return {sums.begin(), sums.end()};
  }

 private:
  const std::vector<interop::SavedModel>& models_;
};

void require_alike(const interop::SavedModel& first, const interop::SavedModel& other) {
  std::vector<std::string> found = interop::architecture_differences(first, other);
  if (found.empty() && !data::same_pieces(*first.tokenizer, *other.tokenizer))
    found.emplace_back("the tokenizers have other pieces");
  if (found.empty()) return;
  refuse("{} and {} are different models. Average checkpoints of one run.\n  {}",
         first.weights->origin(), other.weights->origin(), join(found, "\n  "));
}

}  // namespace

void average_models(const std::vector<fs::path>& paths, const fs::path& out) {
  std::vector<interop::SavedModel> models;

  for (const fs::path& path : paths) {
    models.push_back(open_model(path, checkpoint::Weights::kLatest));
    require_alike(models.front(), models.back());
    interop::require_matching_tensors(models.back());
  }
  const interop::SavedModel& first = models.front();
  first.notes.warn_of_loss();
  io::NewPath result(out, true);
  interop::write_model(first.config, first.front_end, *first.tokenizer, Mean(models),
                       result.draft());
  result.publish();
}

}  // namespace headroom::families
