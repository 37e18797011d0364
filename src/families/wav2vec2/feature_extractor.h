#pragma once

#include <optional>

#include "nn/layers.h"
#include "ops/conv/dense_conv1d.h"

namespace headroom::nn {

// wav2vec 2.0's strided convolutions, from [samples, 1] to [frames, channels].
class FeatureExtractor {
 public:
  FeatureExtractor(const Module& module, const Wav2Vec2Config& config);
  Tensor operator()(Tensor waveform) const;

 private:
  struct Layer {
    ops::DenseConv1d convolution;
    std::optional<LayerNorm> norm;
  };

  std::string name_;
  bool norm_over_time_;
  std::vector<Layer> layers_;
};

}  // namespace headroom::nn
