#pragma once

#include "families/zipformer/embedding.h"
#include "families/zipformer/stack.h"
#include "nn/encoder.h"

namespace headroom::nn {

// Zipformer (Yao et al., 2024), not causal: stacks at several frame rates, slowest in the middle.
class ZipformerEncoder final : public Encoder {
 public:
  ZipformerEncoder(const Module& root, const ZipformerConfig& config, int mel_bins);

  Tensor operator()(Tensor features, const Mode& mode) const override;
  int width() const override { return width_; }

 private:
  int width_;
  zipformer::Embedding embedding_;
  std::vector<zipformer::LayerStack> stacks_;
  Parameter downsampling_;
};

}  // namespace headroom::nn
