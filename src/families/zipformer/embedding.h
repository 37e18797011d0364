#pragma once

#include <array>

#include "families/zipformer/parts.h"

namespace headroom::zipformer {

// Three convolutions and a ConvNeXt block, from L frames of features to (L - 7) / 2.
class Embedding {
 public:
  Embedding(const nn::Module& module, const Config& config, int mel_bins);

  Tensor operator()(Tensor features, const Ramps& ramps) const;

  // The number of frequency bins that remain after the convolutions.
  static int bins_left(int mel_bins);

 private:
  Tensor convolve(Tensor features, const Ramps& ramps) const;
  Tensor convnext(Tensor image, const Ramps& ramps) const;

  std::string name_;
  std::array<nn::Affine, 3> convolutions_;
  nn::Affine depthwise_;
  nn::Linear expansion_, contraction_, projection_;
  BiasNorm norm_;
};

}  // namespace headroom::zipformer
