#include "families/conformer/family.h"

#include "families/conformer/encoder.h"
#include "families/conformer/nemo_encoder.h"
#include "families/conformer/transformers_export.h"
#include "families/conformer/transformers_import.h"
#include "nn/recognizer.h"

namespace headroom::conformer {

Architecture architecture_of(const nn::ModelConfig& model) {
  return {model.encoder, model.families.as<Family>().config, model.attention};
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
           .nemo_encoder = nemo_encoder()}};
}

}  // namespace headroom::conformer
