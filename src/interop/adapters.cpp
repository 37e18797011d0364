#include "interop/adapters.h"

#include <algorithm>

#include "base/text.h"
#include "formats/json_file.h"
#include "formats/tensor_files.h"
#include "hub/name.h"
#include "interop/tensor_view.h"

namespace headroom::interop {
namespace {

using formats::Dimensions;

constexpr std::string_view kLayerWeight = ".weight";

std::string with_ending(const std::string& name, std::string_view old, std::string_view ending) {
  return name.substr(0, name.size() - old.size()) + std::string(ending);
}

class Merged final : public formats::TensorSource {
 public:
  Merged(std::unique_ptr<TensorSource> weights, double scale)
      : weights_(std::move(weights)), all_shapes_(weights_->shapes()), scale_(scale) {}

  std::string origin() const override { return weights_->origin(); }

  std::map<std::string, Dimensions> shapes() const override {
    std::map<std::string, Dimensions> kept = all_shapes_;
    std::erase_if(kept, [](const auto& tensor) { return nn::is_adapter(tensor.first); });
    return kept;
  }

  std::vector<float> read(const std::string& name, int64_t first, int64_t count) const override {
    std::vector<float> values = weights_->read(name, first, count);
    if (!name.ends_with(kLayerWeight)) return values;
    const auto up = all_shapes_.find(with_ending(name, kLayerWeight, nn::kAdapterUp));
    if (up == all_shapes_.end()) return values;

    const int64_t rank = up->second.at(1), inputs = all_shapes_.at(name).at(1);
    const int64_t first_row = first / inputs, end_row = ceil_div(first + count, inputs);
    const std::vector<float> downs =
        weights_->read(with_ending(name, kLayerWeight, nn::kAdapterDown), 0, rank * inputs);
    const std::vector<float> ups =
        weights_->read(up->first, first_row * rank, (end_row - first_row) * rank);
    std::vector<float> change(inputs);
    for (int64_t row = first_row; row < end_row; ++row) {
      std::ranges::fill(change, 0);
      for (int64_t r = 0; r < rank; ++r) {
        const auto factor = static_cast<float>(scale_ * ups[(row - first_row) * rank + r]);
        for (int64_t i = 0; i < inputs; ++i) change[i] += factor * downs[r * inputs + i];
      }
      const graph::Span part = graph::Span{row * inputs, inputs}.overlap({first, count});
      for (int64_t i = part.first; i < part.end(); ++i)
        values[i - first] += change[i - row * inputs];
    }
    return values;
  }

 private:
  std::unique_ptr<TensorSource> weights_;
  std::map<std::string, Dimensions> all_shapes_;
  double scale_;
};

}  // namespace

std::unique_ptr<formats::TensorSource> with_new_adapters(
    std::unique_ptr<formats::TensorSource> weights, const graph::ParameterSet& parameters,
    uint64_t seed) {
  auto view = std::make_unique<TensorView>(std::move(weights));
  for (const graph::NamedTensor& tensor : parameters.parameters()) {
    if (nn::is_adapter(tensor.name) && !view->has(tensor.name))
      view->add(tensor.name, tensor.shape, tensor.initial_values(seed, 0, tensor.size));
  }
  return view;
}

void merge_adapters(SavedModel& model) {
  const nn::LoraConfig lora = std::exchange(model.config.lora, {});
  if (lora) model.weights = std::make_unique<Merged>(std::move(model.weights), lora.scale());
}

void write_peft_adapter(SavedModel model, const std::string& prefix, const fs::path& base,
                        const fs::path& folder) {
  const nn::LoraConfig& lora = model.config.lora;
  TensorView weights(std::move(model.weights));
  weights.drop([](std::string_view name) { return !nn::is_adapter(name); });
  // The queries, keys and values of a stacked layer each have a third of `up`, and all of `down`.
  weights.split_projections([](std::string_view name) { return name.ends_with(nn::kAdapterDown); });
  weights.add_prefix(prefix);
  Json layers = Json::array();
  for (const auto& [name, shape] : weights.shapes()) {
    if (name.ends_with(nn::kAdapterUp)) layers.push_back(with_ending(name, nn::kAdapterUp, ""));
  }
  const auto on_hub = hub::Name::is_one(base) ? std::optional(hub::Name(base)) : std::nullopt;
  write_json(folder / "adapter_config.json",
             {{"peft_type", "LORA"},
              {"base_model_name_or_path", on_hub ? on_hub->repository : base.string()},
              {"revision", on_hub ? Json(on_hub->revision) : Json()},
              {"r", lora.rank},
              {"lora_alpha", lora.alpha},
              {"lora_dropout", lora.dropout},
              {"bias", "none"},
              {"inference_mode", true},
              {"target_modules", layers}});
  weights.add_prefix("base_model.model.");
  formats::write_safetensors(weights, folder / "adapter_model.safetensors");
}

}  // namespace headroom::interop
