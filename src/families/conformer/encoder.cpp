#include "families/conformer/encoder.h"

#include <cmath>

#include "ops/attention/positions.h"
#include "ops/nn/pointwise.h"

namespace headroom::conformer {

Encoder::Encoder(const nn::Module& module, const Architecture& config, int mel_bins)
    : name_(module.name()),
      width_(config.width),
      input_scale_(config.scale_input ? std::sqrt(config.width) : 1),
      masks_(config.attention.masks()),
      subsampling_(module / "subsampling", config, mel_bins) {
  for (int block = 0; block < config.blocks; ++block) {
    blocks_.emplace_back(module / "layers" / block, config);
  }
}

Tensor Encoder::operator()(Tensor features, const nn::Mode& mode) const {
  const graph::Graph::Scope scope(*features.graph, name_);
  const kernels::AttentionMask fixed = mode.chunking ? mode.chunking->mask() : masks_.masks.front();
  const nn::Horizon horizon(*features.graph, mode.training && !mode.chunking ? masks_ : fixed,
                            mode.stream);
  Tensor x = ops::dropout(horizon.chunk_of(subsampling_(features)), mode.dropout.subsampling,
                          input_scale_);
  const Tensor positions =
      ops::relative_positions(*x.graph, horizon.key_frames(x.axis()), x.width());
  for (const Block& block : blocks_) x = block(x, positions, horizon, mode);
  return x;
}

}  // namespace headroom::conformer
