#include "families/conformer/encoder.h"

#include <cmath>

#include "ops/attention/positions.h"
#include "ops/nn/pointwise.h"

namespace headroom::conformer {

Encoder::Encoder(const nn::Module& module, const Architecture& config, int mel_bins)
    : name_(module.name()),
      width_(config.width),
      input_scale_(config.scale_input ? std::sqrt(config.width) : 1),
      subsampling_(module / "subsampling", config, mel_bins) {
  for (int block = 0; block < config.blocks; ++block) {
    blocks_.emplace_back(module / "layers" / block, config);
  }
}

Tensor Encoder::operator()(Tensor features, const nn::Mode& mode) const {
  const graph::Graph::Scope scope(*features.graph, name_);
  Tensor x = ops::dropout(subsampling_(features), mode.dropout.subsampling, input_scale_);
  const Tensor positions = ops::relative_positions(*x.graph, x.axis(), x.width());
  for (const Block& block : blocks_) x = block(x, positions, mode);
  return x;
}

}  // namespace headroom::conformer
