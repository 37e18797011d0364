#pragma once

#include "families/zipformer/chunks.h"
#include "families/zipformer/embedding.h"
#include "families/zipformer/stack.h"
#include "nn/encoder.h"

namespace headroom::zipformer {

// Zipformer (Yao et al., 2024): stacks at several frame rates, slowest in the middle.
class Encoder final : public nn::Encoder {
 public:
  Encoder(const nn::Module& root, const Config& config, const ChunkConfig& chunks, RampConfig ramps,
          int mel_bins);

  Tensor operator()(Tensor features, const nn::Mode& mode) const override;
  int width() const override { return width_; }

 private:
  graph::MaskChoice training_masks_;
  nn::Chunking chunking_;  // For decoding.
  RampConfig ramps_;
  int width_;
  Embedding embedding_;
  std::vector<LayerStack> stacks_;
  Parameter downsampling_;
};

}  // namespace headroom::zipformer
