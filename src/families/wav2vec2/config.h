#pragma once

#include <vector>

#include "formats/schema.h"
#include "graph/ir/graph.h"

namespace headroom::wav2vec2 {

using graph::Initializer;
using graph::Parameter;
using graph::Tensor;

// Keys `model.wav2vec2.*`. The Transformer's sizes are in `model.encoder.*`. The defaults are
// Base's.
struct Config {
  // kGroup normalises over time, after the first convolution only. kLayer normalises over the
  // channels, after each.
  enum class ConvNorm { kGroup, kLayer };

  std::vector<int> conv_channels = {512, 512, 512, 512, 512, 512, 512};
  std::vector<int> conv_taps = {10, 3, 3, 3, 3, 2, 2};
  std::vector<int> conv_strides = {5, 2, 2, 2, 2, 2, 2};
  bool conv_biases = false;
  ConvNorm conv_norm = ConvNorm::kGroup;
  int position_taps = 128;
  int position_groups = 16;
  bool norm_first = false;
  // The sizes of the contrastive head, which only pre-training uses.
  int codebooks = 2;
  int codebook_entries = 320;
  int code_width = 256;
  int contrast_width = 256;

  void declare(Schema& schema);
  void validate(int encoder_width) const;
  int samples_per_frame() const;
  int receptive_field() const;  // The samples that one frame sees.
};

// Keys `model.masking.*`: what wav2vec 2.0 hides from its Transformer in training.
struct MaskingConfig {
  struct Spans {
    double probability = 0;
    int length = 10;
    int minimum = 0;
  };
  Spans time = {.minimum = 2}, channels;

  void declare(Schema& schema);
};

// Keys `loss.contrastive.*`. The defaults are fairseq's for Base.
struct ContrastiveConfig {
  int negatives = 100;
  double temperature = 0.1;
  double diversity_weight = 0.1;
  double feature_penalty = 10;
  double extractor_gradient = 0.1;
  double gumbel_start = 2, gumbel_end = 0.5, gumbel_decay = 0.999995;
  double quantizer_dropout = 0;  // Its key is model.dropout.quantizer.

  void declare(Schema& schema);
  double gumbel_temperature(int64_t step) const;  // Steps count from 1.
};

}  // namespace headroom::wav2vec2
