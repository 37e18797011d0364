#pragma once

#include <vector>

#include "families/whisper/config.h"
#include "families/whisper/layers.h"
#include "ops/search/cached_decoder.h"

namespace headroom::whisper {

class Decoder {
 public:
  Decoder(const nn::Module& module, int width, const Config& config, int vocabulary);

  // The embeddings are the output layer too.
  Parameter embeddings() const { return embeddings_; }

  // The state after each of the `ids`, which lie at these `places`. A graph that has a search gives
  // its decoder, whose projections of the encoder's result then serve again.
  Tensor operator()(Tensor ids, Tensor places, Tensor encoded, const nn::Mode& mode,
                    const ops::TransformerDecoder* searched) const;

  // The decoder as a search takes it. An adapter is merged into a copy of its weight.
  ops::TransformerDecoder for_search(Tensor encoded, const std::vector<int>& alignment_heads,
                                     bool copies_all_weights) const;

 private:
  struct Block {
    std::string name;
    Attention own, cross;
    FeedForward feed_forward;
  };

  static std::vector<Block> make_blocks(const nn::Module& module, int width, const Config& config);

  std::string name_;
  Config config_;
  Parameter embeddings_, positions_;
  std::vector<Block> blocks_;
  nn::LayerNorm norm_;
};

}  // namespace headroom::whisper
