#pragma once

#include <optional>

#include "families/conformer/config.h"
#include "nn/layers.h"

namespace headroom::conformer {

// Strided convolutions over time and mel bins, then a projection to the encoder's width.
class Subsampling {
 public:
  Subsampling(const nn::Module& module, const Architecture& config, int mel_bins);

  // [frames, mel bins] to [ceil(frames / factor), width].
  Tensor operator()(Tensor features) const;

 private:
  struct Stage {
    nn::Affine strided;
    std::optional<nn::Linear> pointwise;  // Present only if the strided convolution is depthwise.
  };
  static std::vector<Stage> make_stages(const nn::Module& layers, const Architecture& config);

  std::string name_;
  nn::Affine stem_;
  std::vector<Stage> stages_;
  nn::Linear projection_;
};

}  // namespace headroom::conformer
