#pragma once

#include "families/wav2vec2/feature_extractor.h"
#include "families/wav2vec2/transformer.h"
#include "nn/encoder.h"

namespace headroom::wav2vec2 {

// wav2vec 2.0 (Baevski et al., 2020). Its features are the samples themselves.
class Encoder final : public nn::Encoder {
 public:
  Encoder(const nn::Module& root, const nn::EncoderSizes& sizes, const Config& config,
          const MaskingConfig& masking);

  // It masks frames and channels only in training.
  Tensor operator()(Tensor waveform, const nn::Mode& mode) const override;
  int width() const override { return projection_.weight.rows; }

  // The same computation in two halves. Pre-training needs the intermediate results, and applies
  // the masks in validation too.
  Tensor extract(Tensor waveform) const { return extractor_(waveform); }
  struct Encoded {
    Tensor normalized;  // The extracted features, after their norm.
    Tensor mask;        // Marks the masked frames. It is absent if time masking is off.
    Tensor context;
  };
  Encoded encode(Tensor extracted, const nn::Mode& mode, bool masks) const;

 private:
  nn::Module module_;
  MaskingConfig masking_;
  FeatureExtractor extractor_;
  nn::LayerNorm norm_;
  nn::Linear projection_;
  Parameter mask_vector_;
  Transformer transformer_;
};

}  // namespace headroom::wav2vec2
