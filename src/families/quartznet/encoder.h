#pragma once

#include "nn/encoder.h"
#include "ops/conv/convolution.h"

namespace headroom::nn {

// QuartzNet (Kriman et al., 2020), with NeMo's tensor names.
class QuartzNetEncoder final : public Encoder {
 public:
  QuartzNetEncoder(const Module& module, const QuartzNetConfig& config, int mel_bins);

  // [frames, mel bins] to [ceil(frames / 2), width].
  Tensor operator()(Tensor features, const Mode& mode) const override;
  int width() const override { return width_; }

 private:
  // A depthwise convolution, if it has one, then a pointwise one and BatchNorm.
  struct Unit {
    Parameter depthwise, pointwise;
    ops::Spacing spacing;
    ops::BatchNormState norm;

    Tensor operator()(Tensor x, const Mode& mode) const;
  };
  struct Block {
    std::string name;
    std::vector<Unit> units;
    Unit shortcut;  // Empty in a block that is not residual.
  };

  // Its parts are the children of `list` from `first` on. No `taps` means no depthwise convolution.
  static Unit make_unit(const Module& list, int first, int inputs, int outputs, int taps,
                        ops::Spacing spacing);

  int width_;
  std::vector<Block> blocks_;
};

}  // namespace headroom::nn
