#pragma once

#include <array>

#include "families/zipformer/parts.h"

namespace headroom::nn::zipformer {

// Three convolutions and a ConvNeXt block, from L frames of features to (L - 7) / 2.
class Embedding {
 public:
  Embedding(const Module& module, const ZipformerConfig& config, int mel_bins);

  Tensor operator()(Tensor features, const Pace& pace) const;

  // Of the image that the last linear layer reads.
  static int bins_left(int mel_bins);

 private:
  Tensor convolve(Tensor features, const Pace& pace) const;
  Tensor convnext(Tensor image, const Pace& pace) const;

  std::string name_;
  std::array<Affine, 3> convolutions_;
  Affine depthwise_;
  Linear expansion_, contraction_, projection_;
  BiasNorm norm_;
};

}  // namespace headroom::nn::zipformer
