#include "nn/lora.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "nn/keys.h"

namespace headroom::nn {
namespace {

constexpr const char* kPatternsKey = "model.lora.patterns";
constexpr const char* kAlsoTrainKey = "model.lora.also_train";

bool lora_matches(const std::string& pattern, const std::string& name) {
  return names_or_contains(pattern, name) || names_or_contains("*." + pattern, name);
}

bool any_matches(const std::vector<std::string>& patterns, const std::string& name) {
  return std::ranges::any_of(patterns,
                             [&](const std::string& each) { return lora_matches(each, name); });
}

void require_matches(const char* key, const std::vector<std::string>& patterns,
                     const std::vector<std::string>& names, const char* what) {
  for (const std::string& pattern : patterns) {
    if (std::ranges::any_of(names, [&](const auto& name) { return lora_matches(pattern, name); }))
      continue;
    std::vector<std::string> known = {"*"};
    for (const std::string& name : names)
      known.insert(known.end(), {name, name.substr(name.rfind('.') + 1)});
    refuse("{} has `{}`, which matches no {} of this model. Did you mean {}?", key, pattern, what,
           nearest(pattern, known));
  }
}

}  // namespace

void LoraConfig::declare(Schema& schema) {
  const auto is_pattern = [](const std::string& pattern) { return !pattern.empty(); };
  const std::string expected = "a pattern, such as encoder.layers.0, or a list of them";
  schema.add("model.lora.rank", rank, {0, 4096},
             "Of the adapters that learn in place of the model's weights; 0 is none");
  schema.add("model.lora.alpha", alpha, {1e-3, 1e6}, "An adapter is scaled by alpha / rank");
  schema.add(kPatternsKey, patterns, is_pattern, expected,
             "The linear layers that get adapters; by default, all those in the blocks");
  schema.add(kAlsoTrainKey, also_train, is_pattern, expected,
             "Tensors that learn in full, beside the adapters");
}

void LoraConfig::declare_dropout(Schema& schema) {
  schema.add("model.lora.dropout", dropout, kDropoutRate, "On an adapter's input");
}

bool LoraConfig::freezes(const std::string& tensor) const {
  return rank > 0 && !is_adapter(tensor) && !any_matches(also_train, tensor);
}

Adapters::Adapters(LoraConfig config, const std::string& usual_pattern)
    : config_(std::move(config)) {
  if (config_.patterns.empty()) config_.patterns = {usual_pattern};
}

// `up` starts as zeros, so that the adapted model starts as the base model.
ops::Adapter Adapters::adapt(graph::ParameterSet& set, const std::string& layer,
                             const std::vector<int64_t>& shape) {
  if (!config_) return {};
  layers_.push_back(layer);
  if (!any_matches(config_.patterns, layer)) return {};
  std::vector<int64_t> down = shape, up = shape;
  down[0] = up[1] = config_.rank;
  return {
      set.add(layer + std::string(kAdapterDown), down, graph::Initializer::for_fan_in(shape[1])),
      set.add(layer + std::string(kAdapterUp), up, {}), config_.scale(), config_.dropout};
}

void Adapters::check(const graph::ParameterSet& set) const {
  if (!config_) return;
  require_matches(kPatternsKey, config_.patterns, layers_,
                  "linear layer in the encoder or decoder");
  std::vector<std::string> tensors;
  for (const graph::NamedTensor& tensor : set.parameters()) tensors.push_back(tensor.name);
  require_matches(kAlsoTrainKey, config_.also_train, tensors, "tensor");
}

}  // namespace headroom::nn
