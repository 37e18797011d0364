#include "families/whisper/decoder.h"

#include <algorithm>

#include "ops/masks/layer_drop.h"

namespace headroom::whisper {
namespace {

constexpr float kEmbeddingDeviation = 0.02F;
constexpr kernels::AttentionMask kCausal = {.right = 0};

// Hands a search its weights, as copies where it cannot use them as they are.
struct Handover {
  graph::Graph& graph;
  bool copies_all;

  ops::DecoderWeight operator()(Parameter weight, const ops::Adapter& adapter = {}) const {
    if (!weight || !(copies_all || adapter)) return {weight};
    return {.copy = ops::copy_of_weight(graph, weight, adapter)};
  }
  ops::TransformerDecoder::Affine operator()(const nn::Linear& layer) const {
    return {(*this)(layer.weight, layer.adapter), (*this)(layer.bias)};
  }
  ops::TransformerDecoder::Affine operator()(const nn::LayerNorm& norm) const {
    return {(*this)(norm.weight), (*this)(norm.bias)};
  }
};

std::vector<int> timing_heads(const Config& config, const std::vector<int>& alignment_heads,
                              int block) {
  std::vector<int> heads;
  for (int head = 0; head < config.decoder_heads; ++head) {
    const bool is_chosen =
        alignment_heads.empty()
            ? block >= config.decoder_blocks / 2
            : std::ranges::count(alignment_heads, block * config.decoder_heads + head) > 0;
    if (is_chosen) heads.push_back(head);
  }
  return heads;
}

}  // namespace

Decoder::Decoder(const nn::Module& module, int width, const Config& config, int vocabulary)
    : name_(module.name()),
      config_(config),
      embeddings_(module.parameter("embed_tokens.weight", {vocabulary, width},
                                   graph::Initializer::normal(kEmbeddingDeviation))),
      positions_(module.parameter("embed_positions.weight", {config.decoder_positions, width},
                                  graph::Initializer::normal(kEmbeddingDeviation))),
      blocks_(make_blocks(module / "layers", width, config)),
      norm_(module / "layer_norm", width) {}

std::vector<Decoder::Block> Decoder::make_blocks(const nn::Module& module, int width,
                                                 const Config& config) {
  std::vector<Block> blocks;
  for (int index = 0; index < config.decoder_blocks; ++index) {
    const nn::Module block = module / index;
    blocks.push_back({block.name(),
                      {block, "self_attn", width, config.decoder_heads},
                      {block, "encoder_attn", width, config.decoder_heads},
                      {block, width, config.decoder_feed_forward}});
  }
  return blocks;
}

Tensor Decoder::operator()(Tensor ids, Tensor places, Tensor encoded, const nn::Mode& mode,
                           const ops::TransformerDecoder* searched) const {
  const graph::Graph::Scope scope(*ids.graph, name_);
  const Tensor embedded = ops::embedding(ids, embeddings_, -1);
  Tensor x = ops::dropout(ops::residual(embedded, ops::embedding(places, positions_, -1)),
                          mode.dropout.encoder);
  for (size_t index = 0; index < blocks_.size(); ++index) {
    const Block& block = blocks_[index];
    const graph::Graph::Scope within(*ids.graph, block.name, true);
    Tensor y = block.own.add_over_itself(x, kCausal, mode);
    const KeysAndValues source = searched != nullptr
                                     ? KeysAndValues{searched->layers[index].cross_keys,
                                                     searched->layers[index].cross_values}
                                     : block.cross.project(encoded);
    y = block.cross.add_over(y, source, mode);
    x = ops::layer_drop(x, block.feed_forward.add_to(y, mode), mode.dropout.layer);
  }
  return norm_(x);
}

ops::TransformerDecoder Decoder::for_search(Tensor encoded, const std::vector<int>& alignment_heads,
                                            bool copies_all_weights) const {
  const Handover hand{*encoded.graph, copies_all_weights};
  ops::TransformerDecoder decoder{embeddings_.rows, config_.decoder_positions,
                                  config_.decoder_heads, config_.decoder_feed_forward};
  for (const auto& [name, own, cross, feed_forward] : blocks_) {
    const graph::Graph::Scope within(*encoded.graph, name, true);
    const KeysAndValues source = cross.project(encoded);
    decoder.layers.push_back(
        {hand(own.norm), hand(own.q), hand(own.k), hand(own.v), hand(own.out), hand(cross.norm),
         hand(cross.q), hand(cross.out), hand(feed_forward.norm), hand(feed_forward.expand),
         hand(feed_forward.contract), source.keys, source.values,
         timing_heads(config_, alignment_heads, static_cast<int>(decoder.layers.size()))});
  }
  decoder.embeddings = hand(embeddings_);
  decoder.position_embeddings = hand(positions_);
  decoder.norm = hand(norm_);
  return decoder;
}

}  // namespace headroom::whisper
