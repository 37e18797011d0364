#include "families/conformer/family.h"

#include "families/conformer/encoder.h"
#include "families/conformer/nemo_encoder.h"
#include "families/conformer/onnx_states.h"
#include "families/conformer/transformers_export.h"
#include "families/conformer/transformers_import.h"
#include "nn/recognizer.h"

namespace headroom::conformer {

Architecture architecture_of(const nn::ModelConfig& model) {
  return {model.encoder, model.families.as<Family>().config, model.attention};
}

// Frame t of the blocks hears the features from factor * (t - 2) + 2 up to factor * t.
std::optional<nn::Streaming> Family::streaming(const nn::ModelConfig& model) const {
  if (!config.causal_subsampling || !config.causal_conv) return std::nullopt;
  nn::Streaming streaming{.block_frames = conformer::Subsampling::lengths(config),
                          .margin = 2,
                          .lookahead = 1 - config.subsampling_factor,
                          .multiple = 1};
  const graph::MaskChoice choice = model.attention.masks();
  for (const kernels::AttentionMask& mask : choice.masks)
    streaming.trained.push_back({mask.chunked || mask.right == 0 ? mask.right + 1 : -1, mask.left});
  return streaming;
}

std::unique_ptr<nn::Model> Family::build(const nn::ModelSpec& spec) const {
  return std::make_unique<nn::Recognizer>(spec, [&](const nn::Module& root) {
    return std::make_unique<Encoder>(root / "encoder", architecture_of(spec.config), spec.mel_bins);
  });
}

families::Entry entry() {
  return {std::make_unique<Family>(),
          {.transformers_types = {"parakeet_ctc", "parakeet_rnnt", "parakeet_tdt"},
           .open_transformers = open_transformers,
           .write_transformers = write_transformers,
           .nemo_encoder = nemo_encoder(),
           .onnx_states = onnx_states}};
}

}  // namespace headroom::conformer
