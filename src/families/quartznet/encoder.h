#pragma once

#include <optional>
#include "families/quartznet/config.h"
#include "nn/encoder.h"
#include "ops/conv/convolution.h"

namespace headroom::quartznet {

using graph::Initializer;
using graph::Parameter;
using graph::Tensor;

// QuartzNet (Kriman et al., 2020), with NeMo's tensor names.
class Encoder final : public nn::Encoder {
 public:
  Encoder(const nn::Module& module, const Config& config, int mel_bins);

  // [frames, mel bins] to [ceil(frames / 2), width].
  Tensor operator()(Tensor features, const nn::Mode& mode) const override;
  int width() const override { return width_; }

 private:
  // A depthwise convolution, if it has one, then a pointwise one and BatchNorm.
  struct Unit {
    Parameter depthwise;
    nn::Linear pointwise;
    ops::Spacing spacing;
    ops::BatchNormState norm;

    Tensor operator()(Tensor x, const nn::Mode& mode) const;
  };
  struct Block {
    std::string name;
    std::vector<Unit> units;
    std::optional<Unit> shortcut;  // Empty in a block that is not residual.
  };

  // The unit's layers are named as the children of `list`, from index `first` on. If `taps` is 0,
  // it has no depthwise convolution.
  static Unit make_unit(const nn::Module& list, int first, int inputs, int outputs, int taps,
                        ops::Spacing spacing);

  int width_;
  std::vector<Block> blocks_;
};

}  // namespace headroom::quartznet
