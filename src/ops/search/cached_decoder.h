#pragma once

#include <vector>

#include "graph/runtime/context.h"
#include "kernels/search/decoder_step.h"

namespace headroom::ops {

// A search reads all of a decoder's weights for every token. Sharded weights cannot be gathered
// that often, so a weight may be a copy in the arena instead: see copy_of_weight().
struct DecoderWeight {
  graph::Parameter parameter;
  graph::Tensor copy;
};

// A Transformer decoder that normalises before each branch, has GELU, learns its positions, and
// uses its embeddings as its output layer.
struct TransformerDecoder {
  // A linear layer or a LayerNorm. A linear layer's bias is optional.
  struct Affine {
    DecoderWeight weight, bias;
  };
  struct Layer {
    Affine self_norm, q, k, v, self_out;
    Affine cross_norm, cross_q, cross_out;
    Affine feed_forward_norm, expand, contract;
    graph::Tensor cross_keys, cross_values;  // The projections of the encoder's result.
    std::vector<int> timing_heads;  // The cross-attention's heads that show when a token is said.
  };

  int vocabulary, positions, heads, feed_forward;
  DecoderWeight embeddings, position_embeddings;
  std::vector<Layer> layers;
  Affine norm;

  graph::Arguments arguments() const;
  // Reads those arguments, and declares the weights and tensors among them.
  static TransformerDecoder declared_in(graph::Node& node);

  graph::Axis frames() const { return layers.front().cross_keys.axis(); }
  int width() const { return layers.front().cross_keys.width(); }
};

// Runs a decoder one position at a time, and keeps the keys and values of the earlier ones.
class CachedDecoder {
 public:
  // The caches have room for `slots` hypotheses of the decoder's full length.
  CachedDecoder(Carver& memory, const TransformerDecoder& decoder, const graph::Sizes& sizes,
                int slots);

  // Reads the tokens at slots.position.
  void step(graph::Context& c, const kernels::DecoderSlots& slots) const;
  // Computes wide [slots, vocabulary] for the tokens that follow the last step's.
  Matrix logits(graph::Context& c) const;

  // What kernels::SumAttention has gathered.
  const Matrix& attention() const { return attention_; }

 private:
  struct Cache {
    Matrix keys, values;
  };

  void project(graph::Context& c, const Matrix& x, const TransformerDecoder::Affine& layer,
               const Matrix& y) const;
  // Adds the last branch to x_, if there has been one, and normalises the sum into normed_.
  void normalize(graph::Context& c, const TransformerDecoder::Affine& norm, bool has_branch) const;
  void attend(graph::Context& c, const kernels::DecoderSlots& slots, const kernels::Ragged& frames,
              Pointer keys, Pointer values) const;

  const TransformerDecoder& decoder_;
  std::vector<Cache> caches_;
  Matrix x_, normed_, queries_, mixed_, branch_, hidden_, moments_, weights_, attention_, logits_;
};

}  // namespace headroom::ops
