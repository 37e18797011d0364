#pragma once

#include <vector>

#include "families/whisper/config.h"
#include "families/whisper/layers.h"

namespace headroom::whisper {

inline constexpr const char* kEncoderPositions = "encoder.embed_positions.weight";

// Two convolutions and a Transformer, with Transformers' names (Radford et al., 2023).
class Encoder {
 public:
  Encoder(const nn::Module& module, const nn::EncoderSizes& sizes, const Config& config,
          int mel_bins);

  // From padded features to half as many frames.
  Tensor operator()(Tensor features, const nn::Mode& mode) const;

 private:
  struct Block {
    std::string name;
    Attention attention;
    FeedForward feed_forward;
  };

  static std::vector<Block> make_blocks(const nn::Module& module, const nn::EncoderSizes& sizes);

  std::string name_;
  nn::Affine first_, second_;
  Parameter positions_;
  std::vector<Block> blocks_;
  nn::LayerNorm norm_;
};

}  // namespace headroom::whisper
