#include "families/quartznet/family.h"

#include "families/quartznet/encoder.h"
#include "families/quartznet/nemo_encoder.h"
#include "nn/recognizer.h"

namespace headroom::quartznet {

std::unique_ptr<nn::Model> Family::build(const nn::ModelSpec& spec) const {
  return std::make_unique<nn::Recognizer>(spec, [&](const nn::Module& root) {
    return std::make_unique<Encoder>(root / "encoder", config, spec.mel_bins);
  });
}

families::Entry entry() { return {std::make_unique<Family>(), {.nemo_encoder = nemo_encoder()}}; }

}  // namespace headroom::quartznet
