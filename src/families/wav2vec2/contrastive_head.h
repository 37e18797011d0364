#pragma once

#include "families/wav2vec2/encoder.h"
#include "nn/layers.h"

namespace headroom::wav2vec2 {

// wav2vec 2.0's pre-training head. At each masked frame, the Transformer's output must pick out
// that frame's quantised features from those of other masked frames.
class ContrastiveHead {
 public:
  // The encoder must outlive it.
  ContrastiveHead(const nn::Module& root, const Encoder& encoder, const Config& config);

  // Each loss has shape [utterances] in the wide type, and is a sum over the masked frames.
  struct Losses {
    Tensor contrast, diversity, feature_penalty;
    Tensor tallies;  // See ops::ContrastiveLoss.
  };
  // `temperatures` holds the quantizer's Gumbel temperature for each utterance, as floats. Gumbel
  // noise is added only in training.
  Losses operator()(Tensor waveform, Tensor temperatures, const nn::Mode& mode,
                    const ContrastiveConfig& config) const;

 private:
  const Encoder& encoder_;
  int codebooks_;
  Parameter score_weight_, score_bias_, code_vectors_;
  nn::Linear target_projection_, context_projection_;
};

}  // namespace headroom::wav2vec2
