#include "families/zipformer/family.h"

#include "base/error.h"
#include "families/zipformer/encoder.h"
#include "families/zipformer/icefall_export.h"
#include "families/zipformer/icefall_import.h"
#include "families/zipformer/onnx_states.h"
#include "families/zipformer/op_cases.h"
#include "nn/recognizer.h"

namespace headroom::zipformer {

void Family::validate_for_training(const nn::ModelConfig& /*model*/,
                                   const data::FrontEndConfig& features) const {
  if (features.mel_bins >= Config::kFewestBins) return;
  refuse("features.mel_bins is {}. Zipformer needs at least {}.", features.mel_bins,
         Config::kFewestBins);
}

// The embedding's first convolutions use up 7 frames of features, and its ConvNeXt block sees 3 of
// their outputs to either side.
std::optional<nn::Streaming> Family::streaming(const nn::ModelConfig& /*model*/) const {
  if (!config.causal) return std::nullopt;
  return nn::Streaming{.block_frames = {.offset = -7, .divisor = 2},
                       .margin = 3,
                       .lookahead = 7 + 2 * 3,
                       .multiple = chunk_multiple(config),
                       .trained = chunks.all()};
}

std::unique_ptr<nn::Model> Family::build(const nn::ModelSpec& spec) const {
  const auto make_encoder = [&](const nn::Module& root) {
    return std::make_unique<Encoder>(root, config, chunks, ramps, spec.mel_bins);
  };
  return std::make_unique<nn::Recognizer>(
      spec, make_encoder,
      nn::CtcHeadStyle{.name = "ctc_output.1", .is_convolution = false, .has_dropout = true});
}

std::vector<nn::Choice> Family::fine_tuning_defaults(const nn::ModelConfig& model,
                                                     std::optional<double> learning_rate) const {
  if (model.lora)
    return {{"optimizer.kind", "adamw", "ScaledAdam would hardly move adapters that start at 0"}};
  // AdamW and ScaledAdam use very different learning rates, so a given rate shows which optimizer
  // the user means.
  constexpr double kLowestScaledAdamRate = 1e-3;
  if (learning_rate && *learning_rate < kLowestScaledAdamRate)
    return {
        {"optimizer.kind", "adamw", "the given rate is too low for Zipformer's usual scaled_adam"}};
  return {{"optimizer.kind", "scaled_adam", "Zipformer is made for it"}};
}

std::vector<ops::OpCase> Family::op_cases() const { return zipformer::op_cases(); }

families::Entry entry() {
  return {std::make_unique<Family>(),
          {.open_torch_file = open_icefall,
           .write_icefall = write_icefall,
           .onnx_states = onnx_states}};
}

}  // namespace headroom::zipformer
