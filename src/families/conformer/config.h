#pragma once

#include "nn/config.h"

namespace headroom::conformer {

using graph::Parameter;
using graph::Tensor;

// The keys `model.encoder.*` that only a Conformer has. The defaults are FastConformer Large's.
struct Config {
  enum class Subsampling { kDepthwise, kDense };  // FastConformer's, and the original Conformer's.
  enum class ConvNorm { kBatch, kLayer };

  int conv_kernel = 9;
  ConvNorm conv_norm = ConvNorm::kBatch;
  kernels::Activation activation = kernels::Activation::kSilu;
  Subsampling subsampling = Subsampling::kDepthwise;
  int subsampling_factor = 8;
  int subsampling_channels = 256;
  bool biases = true;
  bool conv_biases = true;
  bool scale_input = true;
  bool causal_subsampling = false, causal_conv = false;

  void declare(Schema& schema);
  void validate() const;
};

// Everything that describes the encoder: those keys, and the ones that other families share.
struct Architecture : nn::EncoderSizes, Config {
  nn::AttentionConfig attention;
};

}  // namespace headroom::conformer
