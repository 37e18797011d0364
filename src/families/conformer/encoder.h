#pragma once

#include "families/conformer/block.h"
#include "families/conformer/subsampling.h"
#include "nn/encoder.h"

namespace headroom::nn {

// Conformer (Gulati et al., 2020) and FastConformer (Rekesh et al., 2023).
class ConformerEncoder final : public Encoder {
 public:
  ConformerEncoder(const Module& module, const EncoderConfig& config, int mel_bins);

  // [frames, mel bins] to [ceil(frames / subsampling factor), width].
  Tensor operator()(Tensor features, const Mode& mode) const override;
  int width() const override { return width_; }

 private:
  std::string name_;
  int width_;
  double input_scale_;
  Subsampling subsampling_;
  std::vector<ConformerBlock> blocks_;
};

}  // namespace headroom::nn
