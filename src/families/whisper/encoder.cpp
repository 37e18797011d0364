#include "families/whisper/encoder.h"

#include <numeric>

#include "ops/conv/dense_conv1d.h"
#include "ops/masks/layer_drop.h"
#include "ops/nn/gelu.h"

namespace headroom::whisper {
namespace {

constexpr int kTaps = 3;

Tensor convolve(Tensor x, const nn::Affine& layer, int stride) {
  return ops::gelu(ops::dense_conv1d(
      x, {.weight = layer.weight, .bias = layer.bias, .stride = stride, .is_centered = true}));
}

void fill_places(const graph::Sizes& sizes, graph::Axis frames, std::span<int32_t> places) {
  for (int i = 0; i < sizes.utterances(); ++i) {
    const auto own = places.subspan(sizes.offsets(frames)[i], sizes.length(frames, i));
    std::iota(own.begin(), own.end(), 0);
  }
}

}  // namespace

Encoder::Encoder(const nn::Module& module, const nn::EncoderSizes& sizes, const Config& config,
                 int mel_bins)
    : name_(module.name()),
      first_(module / "conv1", {sizes.width, mel_bins, kTaps}),
      second_(module / "conv2", {sizes.width, sizes.width, kTaps}),
      positions_(module.parameter("embed_positions.weight", {config.encoder_positions, sizes.width},
                                  {graph::Initializer::Kind::kSinusoids, 1})),
      blocks_(make_blocks(module / "layers", sizes)),
      norm_(module / "layer_norm", sizes.width) {}

std::vector<Encoder::Block> Encoder::make_blocks(const nn::Module& module,
                                                 const nn::EncoderSizes& sizes) {
  std::vector<Block> blocks;
  for (int index = 0; index < sizes.blocks; ++index) {
    const nn::Module block = module / index;
    blocks.push_back({block.name(),
                      {block, "self_attn", sizes.width, sizes.heads},
                      {block, sizes.width, sizes.feed_forward}});
  }
  return blocks;
}

Tensor Encoder::operator()(Tensor features, const nn::Mode& mode) const {
  graph::Graph& graph = *features.graph;
  const graph::Graph::Scope scope(graph, name_);
  Tensor x = convolve(convolve(features, first_, 1), second_, Config::kStride);
  const Tensor places = graph.table(x.axis(), {"places", fill_places, x.axis()});
  x = ops::dropout(ops::residual(x, ops::embedding(places, positions_, -1)), mode.dropout.encoder);
  for (const Block& block : blocks_) {
    const graph::Graph::Scope within(graph, block.name, true);
    const Tensor attended = block.attention.add_over_itself(x, {}, mode);
    x = ops::layer_drop(x, block.feed_forward.add_to(attended, mode), mode.dropout.layer);
  }
  return norm_(x);
}

}  // namespace headroom::whisper
