#pragma once

#include <span>
#include <vector>

#include "formats/schema.h"
#include "nn/family.h"
#include "nn/lora.h"

namespace headroom::nn {

// The mask of the encoder's self-attention. It has no weights, so it can be changed on a trained
// model.
struct AttentionConfig {
  enum class Kind { kRegular, kChunked, kLocal };

  Kind kind = Kind::kRegular;
  // Pairs of left and right, with -1 for no limit. Empty for no mask. Each step of training draws
  // one pair, and the first is for decoding.
  std::vector<int> context;
  std::vector<double> context_weights;  // Empty if they are equal.
  int global_tokens = 0;

  void declare(Schema& schema);
  void validate() const;
  graph::MaskChoice masks() const;
};

// The sizes of an encoder that is a stack of attention blocks. Several families share these keys.
struct EncoderSizes {
  int width = 512;
  int blocks = 17;
  int heads = 8;
  int feed_forward = 2048;

  void declare(Schema& schema);
  void validate() const;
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
  double activation = 0, layer = 0, head = 0;
};

// The keys `model.*`, and the other keys that families declare. Start from
// families::default_config(), since a default-constructed config has no families.
struct ModelConfig {
  enum class Head { kCtc, kRnnt, kTdt, kHybridRnnt, kHybridTdt, kContrastive, kAttention };

  Families families;
  Head head = Head::kTdt;
  int vocabulary = 0;  // The number of pieces. It is also the id of the blank, which follows them.
  EncoderSizes encoder;
  AttentionConfig attention;
  TransducerConfig transducer;
  LoraConfig lora;
  DropoutRates dropout = {
      .subsampling = 0.1, .encoder = 0.1, .attention = 0.1, .predictor = 0.2, .joint = 0.2};

  const Family& family() const { return families.chosen(); }

  void declare(Schema& schema);
  void validate() const;
  // Also checks what only training needs, and that the model takes these features.
  void validate_for_training(const data::FrontEndConfig& features) const;

  // The keys that decide which tensors a model has and what they mean, of all families.
  Settings architecture() const;
  // The keys that change only how it trains, such as the dropout rates.
  Settings training_settings() const;
  // The keys that affect what this model computes, in a canonical form, so that equivalent models
  // give equal lists.
  Settings canonical_architecture() const;

  // Whether a training step needs statistics over groups of utterances.
  bool shares_statistics(bool running_statistics_are_frozen) const;
  bool is_stateless() const {
    return has_transducer() && transducer.predictor == TransducerConfig::Predictor::kStateless;
  }
  // The number of feature frames for each frame of the encoder.
  int subsampling_factor() const { return family().subsampling().factor; }
  std::optional<Streaming> streaming() const { return family().streaming(*this); }
  bool transcribes() const { return head != Head::kContrastive; }
  bool has_decoder() const { return head == Head::kAttention; }
  bool aligns_frames() const { return transcribes() && !has_decoder(); }
  bool has_ctc() const { return aligns_frames() && head != Head::kRnnt && head != Head::kTdt; }
  bool has_transducer() const { return aligns_frames() && head != Head::kCtc; }
  bool has_durations() const { return head == Head::kTdt || head == Head::kHybridTdt; }
  // The fewest frames of features to which every head can align these tokens.
  int64_t least_frames(std::span<const int32_t> tokens) const;
};

}  // namespace headroom::nn
