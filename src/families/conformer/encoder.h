#pragma once

#include "families/conformer/block.h"
#include "families/conformer/subsampling.h"
#include "nn/encoder.h"

namespace headroom::conformer {

// Conformer (Gulati et al., 2020) and FastConformer (Rekesh et al., 2023).
class Encoder final : public nn::Encoder {
 public:
  Encoder(const nn::Module& module, const Architecture& config, int mel_bins);

  Tensor operator()(Tensor features, const nn::Mode& mode) const override;
  int width() const override { return width_; }

 private:
  std::string name_;
  int width_;
  double input_scale_;
  graph::MaskChoice masks_;
  Subsampling subsampling_;
  std::vector<Block> blocks_;
};

}  // namespace headroom::conformer
