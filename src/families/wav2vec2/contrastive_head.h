#pragma once

#include "families/wav2vec2/encoder.h"
#include "nn/layers.h"

namespace headroom::wav2vec2 {

// wav2vec 2.0's pre-training: at each masked frame, the context must tell the quantised features
// that it did not see from those of other masked frames.
class ContrastiveHead {
 public:
  // The encoder must outlive it.
  ContrastiveHead(const nn::Module& root, const Encoder& encoder, const Config& config);

  // All but the tallies are wide [utterances], and sums over the masked frames.
  struct Losses {
    Tensor contrast, diversity, feature_penalty;
    Tensor tallies;  // See ops::ContrastiveLoss.
  };
  // `temperatures` are the quantizer's: floats [utterances].  Only training adds Gumbel noise.
  Losses operator()(Tensor waveform, Tensor temperatures, const nn::Mode& mode,
                    const ContrastiveConfig& config) const;

 private:
  const Encoder& encoder_;
  int codebooks_;
  Parameter score_weight_, score_bias_, code_vectors_;
  nn::Linear target_projection_, context_projection_;
};

}  // namespace headroom::wav2vec2
