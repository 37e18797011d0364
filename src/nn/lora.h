#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/schema.h"
#include "ops/nn/adapter.h"

namespace headroom::nn {

// An adapter's tensors have the name of their layer and these endings, as in PEFT.
inline constexpr std::string_view kAdapterDown = ".lora_A.weight", kAdapterUp = ".lora_B.weight";

inline bool is_adapter(std::string_view tensor) {
  return tensor.ends_with(kAdapterDown) || tensor.ends_with(kAdapterUp);
}

// Keys `model.lora.*`. A pattern is as in train.freeze, and may also leave out a name's first
// parts.
struct LoraConfig {
  int rank = 0;
  double alpha = 32;
  double dropout = 0;
  std::vector<std::string> patterns;
  std::vector<std::string> also_train;

  void declare(Schema& schema);
  void declare_dropout(Schema& schema);

  explicit operator bool() const { return rank > 0; }
  double scale() const { return alpha / rank; }
  // Whether the adapters learn in this tensor's place.
  bool freezes(const std::string& tensor) const;
};

// Gives adapters to those of a model's linear layers that the config names.
class Adapters {
 public:
  // `usual_pattern` serves if the config has no patterns.
  Adapters(LoraConfig config, const std::string& usual_pattern);

  // Adds the parameters of an adapter for a layer with a weight of this shape, if it is to have
  // one.
  ops::Adapter adapt(graph::ParameterSet& set, const std::string& layer,
                     const std::vector<int64_t>& shape);
  // Once the model is built, refuses a pattern that has matched nothing.
  void check(const graph::ParameterSet& set) const;

 private:
  LoraConfig config_;
  std::vector<std::string> layers_;  // All that could have an adapter.
};

}  // namespace headroom::nn
