#pragma once

#include <optional>

#include "families/wav2vec2/config.h"
#include "nn/layers.h"
#include "ops/conv/dense_conv1d.h"

namespace headroom::wav2vec2 {

// wav2vec 2.0's strided convolutions, from [samples, 1] to [frames, channels].
class FeatureExtractor {
 public:
  FeatureExtractor(const nn::Module& module, const Config& config);
  Tensor operator()(Tensor waveform) const;

 private:
  struct Layer {
    ops::DenseConv1d convolution;
    std::optional<nn::LayerNorm> norm;
  };

  std::string name_;
  bool norm_over_time_;
  std::vector<Layer> layers_;
};

}  // namespace headroom::wav2vec2
