#pragma once

#include "nn/layers.h"

namespace headroom::nn {

class Wav2Vec2Encoder;

// wav2vec 2.0's pre-training: at each masked frame, the context must tell the quantised features
// that it did not see from those of other masked frames.
class ContrastiveHead {
 public:
  // The encoder must outlive it.
  ContrastiveHead(const Module& root, const Wav2Vec2Encoder& encoder, const Wav2Vec2Config& config);

  // All but the tallies are wide [utterances], and sums over the masked frames.
  struct Losses {
    Tensor contrast, diversity, feature_penalty;
    Tensor tallies;  // See ops::ContrastiveLoss.
  };
  // `temperatures` are the quantizer's: floats [utterances]. The mode must mask frames.
  Losses operator()(Tensor waveform, Tensor temperatures, const Mode& mode,
                    const ContrastiveConfig& config) const;

 private:
  const Wav2Vec2Encoder& encoder_;
  int codebooks_;
  Parameter score_weight_, score_bias_, code_vectors_;
  Linear target_projection_, context_projection_;
};

}  // namespace headroom::nn
