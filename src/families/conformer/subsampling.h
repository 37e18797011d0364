#pragma once

#include <optional>

#include "families/conformer/config.h"
#include "nn/layers.h"

namespace headroom::conformer {

// Strided convolutions over time and mel bins, then a projection to the encoder's width.
class Subsampling {
 public:
  Subsampling(const nn::Module& module, const Architecture& config, int mel_bins);

  // The frames that it makes of so many, and likewise the bins. That is ceil(n / factor), or one
  // more in most cases if it is causal.
  static graph::AffineLength lengths(const Config& config) {
    const int factor = config.subsampling_factor;
    return {.offset = int64_t{config.causal_subsampling ? 2 : 1} * (factor - 1), .divisor = factor};
  }

  // From [frames, mel bins] to the encoder's width.
  Tensor operator()(Tensor features) const;

 private:
  struct Stage {
    nn::Affine strided;
    std::optional<nn::Linear> pointwise;  // Present only if the strided convolution is depthwise.
  };
  static std::vector<Stage> make_stages(const nn::Module& layers, const Architecture& config);

  std::string name_;
  bool is_causal_;
  nn::Affine stem_;
  std::vector<Stage> stages_;
  nn::Linear projection_;
};

}  // namespace headroom::conformer
