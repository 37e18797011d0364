#pragma once

#include <optional>

#include "nn/layers.h"

namespace headroom::nn {

// Strided convolutions over time and mel bins, then a projection to the encoder's width.
class Subsampling {
 public:
  Subsampling(const Module& module, const EncoderConfig& config, int mel_bins);

  // [frames, mel bins] to [ceil(frames / factor), width].
  Tensor operator()(Tensor features) const;

 private:
  struct Stage {
    Affine strided;
    std::optional<Linear> pointwise;  // Where the strided convolution is depthwise.
  };
  static std::vector<Stage> make_stages(const Module& layers, const EncoderConfig& config);

  std::string name_;
  Affine stem_;
  std::vector<Stage> stages_;
  Linear projection_;
};

}  // namespace headroom::nn
