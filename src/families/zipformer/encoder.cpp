#include "families/zipformer/encoder.h"

#include <algorithm>

#include "ops/masks/masks.h"
#include "ops/nn/channels.h"
#include "ops/nn/frame_rate.h"

namespace headroom::zipformer {

Encoder::Encoder(const nn::Module& root, const Config& config, const ChunkConfig& chunks,
                 RampConfig ramps, int mel_bins)
    : training_masks_(config.causal ? chunks.masks() : graph::MaskChoice{}),
      chunking_(config.causal ? chunks.all().front() : nn::Chunking{}),
      ramps_(ramps),
      width_(*std::max_element(config.widths.begin(), config.widths.end())),
      embedding_(root / "encoder_embed", config, mel_bins) {
  for (int index = 0; index < config.stacks(); ++index)
    stacks_.emplace_back(root / "encoder.encoders" / index, config, index);
  downsampling_ = root.parameter("encoder.downsample_output.bias", {2}, {});
}

Tensor Encoder::operator()(Tensor features, const nn::Mode& mode) const {
  const graph::Graph::Scope scope(*features.graph, "encoder");
  const Ramps ramps(ramps_, mode);
  const kernels::AttentionMask fixed = mode.chunking.value_or(chunking_).mask();
  const nn::Horizon horizon(*features.graph,
                            mode.training && !mode.chunking ? training_masks_ : fixed, mode.stream);
  Tensor x = horizon.chunk_of(embedding_(features, ramps));
  const Tensor channel_skips = ops::draw_skips(*x.graph, ramps.constant(0.125), 2);
  std::vector<Tensor> outputs;
  for (const LayerStack& stack : stacks_)
    x = outputs.emplace_back(stack(x, channel_skips, horizon, ramps));
  // Each channel comes from the last stack that has it.
  for (; !outputs.empty(); outputs.pop_back()) x = ops::widened_by(x, outputs.back());
  return ops::downsample(x, downsampling_);
}

}  // namespace headroom::zipformer
