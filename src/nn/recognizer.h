#pragma once

#include <memory>
#include <optional>

#include "families/wav2vec2/contrastive_head.h"
#include "nn/encoder.h"
#include "nn/transducer.h"

namespace headroom::nn {

// An encoder with a transducer, a CTC head, or both; or with the head that pre-trains it. The blank
// is the last token.
struct Recognizer {
  Recognizer(const ModelConfig& model_config, int feature_bins,
             graph::ParameterSet::IsFrozen is_frozen = {});
  Recognizer(const Recognizer&) = delete;
  Recognizer& operator=(const Recognizer&) = delete;

  int blank() const { return config.vocabulary; }

  ModelConfig config;
  int mel_bins;
  graph::ParameterSet parameters;
  std::unique_ptr<Encoder> encoder;
  std::optional<Transducer> transducer;
  std::optional<Linear> ctc_head;
  std::optional<ContrastiveHead> contrastive_head;
};

}  // namespace headroom::nn
