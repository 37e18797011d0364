#include "nn/recognizer.h"

#include "families/conformer/encoder.h"
#include "families/quartznet/encoder.h"
#include "families/wav2vec2/encoder.h"
#include "families/zipformer/encoder.h"

namespace headroom::nn {
namespace {

std::unique_ptr<Encoder> make_encoder(const Module& root, const ModelConfig& config, int mel_bins) {
  if (config.family == ModelConfig::Family::kQuartzNet)
    return std::make_unique<QuartzNetEncoder>(root / "encoder", config.quartznet, mel_bins);
  if (config.family == ModelConfig::Family::kWav2Vec2)
    return std::make_unique<Wav2Vec2Encoder>(root / "wav2vec2", config);
  if (config.family == ModelConfig::Family::kZipformer)
    return std::make_unique<ZipformerEncoder>(root, config.zipformer, mel_bins);
  return std::make_unique<ConformerEncoder>(root / "encoder", config.encoder, mel_bins);
}

// With the name and shape that it has in the family's own toolkit.
Linear make_ctc_head(const Module& root, ModelConfig::Family family, int outputs, int width) {
  if (family == ModelConfig::Family::kWav2Vec2) return {root / "lm_head", {outputs, width}};
  if (family == ModelConfig::Family::kZipformer) return {root / "ctc_output.1", {outputs, width}};
  return {root / "ctc_head", {outputs, width, 1}};
}

}  // namespace

Recognizer::Recognizer(const ModelConfig& model_config, int feature_bins,
                       graph::ParameterSet::IsFrozen is_frozen)
    : config(model_config),
      mel_bins(feature_bins),
      parameters(std::move(is_frozen)),
      encoder(make_encoder(Module(parameters), config, mel_bins)) {
  if (config.has_transducer()) transducer.emplace(Module(parameters), config, encoder->width());
  if (config.has_ctc())
    ctc_head = make_ctc_head(Module(parameters), config.family, blank() + 1, encoder->width());
  if (!config.transcribes()) {
    contrastive_head.emplace(Module(parameters), dynamic_cast<const Wav2Vec2Encoder&>(*encoder),
                             config.wav2vec2);
  }
}

}  // namespace headroom::nn
