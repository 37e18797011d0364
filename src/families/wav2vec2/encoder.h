#pragma once

#include "families/wav2vec2/feature_extractor.h"
#include "families/wav2vec2/transformer.h"
#include "nn/encoder.h"

namespace headroom::nn {

// wav2vec 2.0 (Baevski et al., 2020). Its features are the samples themselves.
class Wav2Vec2Encoder final : public Encoder {
 public:
  Wav2Vec2Encoder(const Module& module, const ModelConfig& config);

  Tensor operator()(Tensor waveform, const Mode& mode) const override;
  int width() const override { return projection_.weight.rows; }

  // The same in two halves, for pre-training.
  Tensor extract(Tensor waveform) const { return extractor_(waveform); }
  struct Encoded {
    Tensor normalized;  // The extracted features, after their norm.
    Tensor mask;        // Of the frames; absent if none are masked.
    Tensor context;
  };
  Encoded encode(Tensor extracted, const Mode& mode) const;

 private:
  Module module_;
  FeatureExtractor extractor_;
  LayerNorm norm_;
  Linear projection_;
  Parameter mask_vector_;
  Transformer transformer_;
};

}  // namespace headroom::nn
