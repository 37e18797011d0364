#pragma once

#include <span>
#include <vector>

#include "families/wav2vec2/config.h"
#include "families/zipformer/config.h"
#include "formats/schema.h"
#include "kernels/nn/spec_augment.h"

namespace headroom::nn {

// What a Conformer's attention sees. It has no weights, so a trained model can take another.
struct AttentionConfig {
  enum class Kind { kRegular, kChunked, kLocal };

  Kind kind = Kind::kRegular;
  std::vector<int> context;  // Left and right, with -1 for no limit; or empty for neither.
  int global_tokens = 0;

  void declare(Schema& schema);
  void validate() const;
  int left() const { return context.empty() ? -1 : context.front(); }
  int right() const { return context.empty() ? -1 : context.back(); }
};

// The defaults are FastConformer Large's.
struct EncoderConfig {
  enum class Subsampling { kDepthwise, kDense };  // FastConformer's and Conformer's.
  enum class ConvNorm { kBatch, kLayer };

  int width = 512;
  int blocks = 17;
  int heads = 8;
  int feed_forward = 2048;
  int conv_kernel = 9;
  ConvNorm conv_norm = ConvNorm::kBatch;
  kernels::Activation activation = kernels::Activation::kSilu;
  Subsampling subsampling = Subsampling::kDepthwise;
  int subsampling_factor = 8;
  int subsampling_channels = 256;
  bool biases = true;
  bool conv_biases = true;
  bool scale_input = true;
  AttentionConfig attention;
};

// An entry for each kind of block. The first block halves the frames, the last but one is dilated,
// and the last is pointwise. Each kind between them is residual. The defaults are QuartzNet 15x5's.
struct QuartzNetConfig {
  std::vector<int> channels = {256, 256, 256, 512, 512, 512, 512, 1024};
  std::vector<int> taps = {33, 33, 39, 51, 63, 75, 87, 1};
  int copies = 3;  // Of each kind of residual block.
  int units = 5;   // In a residual block.
};

struct TransducerConfig {
  enum class Predictor { kLstm, kStateless };

  int predictor_width = 640;
  int predictor_layers = 1;
  int joint_width = 640;
  kernels::Activation activation = kernels::Activation::kRelu;
  std::vector<int> durations = {0, 1, 2, 3, 4};
  int max_symbols = 10;
  Predictor predictor = Predictor::kLstm;
  int context = 2;  // The labels that a stateless predictor sees.
};

struct DropoutRates {
  double subsampling = 0, encoder = 0, attention = 0, predictor = 0, joint = 0;
  double activation = 0, layer = 0, head = 0, quantizer = 0;  // Mainly wav2vec 2.0's.
};

// Keys `model.*`.
struct ModelConfig {
  enum class Family { kConformer, kQuartzNet, kWav2Vec2, kZipformer };
  enum class Head { kCtc, kRnnt, kTdt, kHybridRnnt, kHybridTdt, kContrastive };

  Family family = Family::kConformer;
  Head head = Head::kTdt;
  int vocabulary = 0;     // Without the blank, whose id this is.
  EncoderConfig encoder;  // Of a Conformer; wav2vec 2.0 takes the first four.
  QuartzNetConfig quartznet;
  Wav2Vec2Config wav2vec2;
  ZipformerConfig zipformer;
  TransducerConfig transducer;
  DropoutRates dropout = {0.1, 0.1, 0.1, 0.2, 0.2};
  MaskingConfig masking;

  void declare(Schema& schema);
  void validate() const;

  bool has_batch_norm() const;
  // Its gradient is changed by statistics over a group.
  bool has_balancers() const { return family == Family::kZipformer || is_stateless(); }
  bool is_stateless() const {
    return has_transducer() && transducer.predictor == TransducerConfig::Predictor::kStateless;
  }
  // Feature frames to one of the encoder's.
  int subsampling_factor() const;
  bool transcribes() const { return head != Head::kContrastive; }
  bool has_ctc() const { return transcribes() && head != Head::kRnnt && head != Head::kTdt; }
  bool has_transducer() const { return transcribes() && head != Head::kCtc; }
  bool has_durations() const { return head == Head::kTdt || head == Head::kHybridTdt; }
  // The fewest frames of features to which every head can align these tokens.
  int64_t least_frames(std::span<const int32_t> tokens) const;
};

// Keys `loss.pruning.*`. But for the range, the defaults are icefall's.
struct PruningConfig {
  int range = 0;  // 0 is the exact loss.
  double predictor_share = 0.25;
  double simple_weight = 0.5;
  int warmup_steps = 2000;
};

// Keys `loss.consistency.*`: CR-CTC.
struct ConsistencyConfig {
  double weight = 0;  // Beside a weight of 1 for CTC.
  int warmup_steps = 2000;
};

// Keys `loss.*`.
struct LossConfig {
  enum class Reduction { kMeanBatch, kMeanVolume, kMean, kSum };

  Reduction reduction = Reduction::kMeanBatch;
  double ctc_weight = 0.3;
  double sigma = 0, omega = 0, fastemit = 0, clamp = 0;
  ContrastiveConfig contrastive;
  PruningConfig pruning;
  ConsistencyConfig consistency;

  void declare(Schema& schema);
};

// Keys `augment.*`.
struct AugmentConfig {
  int frequency_masks = 2;
  int frequency_width = 27;
  int time_masks = 10;
  double time_share = 0.05;
  double time_total_share = 0;
  int time_frames = 100;
  int time_warp = 0;
  int rect_masks = 0, rect_freq = 20, rect_time = 5;
  double mask_prob = 1;
  Switch fill_with_mean = Switch::kAuto;

  void declare(Schema& schema);
  kernels::SpecAugmentMasks masks(bool features_are_normalized) const;
};

}  // namespace headroom::nn
