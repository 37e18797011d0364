#include "nn/config.h"

#include <algorithm>

#include "base/error.h"
#include "kernels/conv/context_conv.h"
#include "kernels/loss/transducer.h"
#include "nn/keys.h"

namespace headroom::nn {
namespace {

void declare_transducer(Schema& schema, TransducerConfig& c) {
  const std::string key = "model.transducer.";
  schema.add_choice(key + "predictor", c.predictor, {"lstm", "stateless"},
                    "NeMo's, or icefall's convolution over the last labels");
  schema.add(key + "predictor_width", c.predictor_width, kWidth, "Of its embedding and layers");
  schema.add(key + "predictor_layers", c.predictor_layers, {1, 16}, "LSTM layers");
  schema.add(key + "context", c.context, {1, 8}, "Labels that the stateless predictor sees");
  schema.add(key + "joint_width", c.joint_width, kWidth, "Hidden width of the joint network");
  declare_activation(schema, key + "activation", c.activation, "In the joint network");
  schema.add(key + "durations", c.durations, {0, 1000}, "TDT's, in frames: ascending, and with 1");
  schema.add(key + "max_symbols", c.max_symbols, {1, 1000},
             "Most labels decoded on one frame; 1 gives a stateless model icefall's searches");
}

void declare_kind(Schema& schema, ModelConfig& c) {
  c.families.declare_choice(schema);
  schema.add_choice(
      "model.head", c.head,
      {"ctc", "rnnt", "tdt", "hybrid_rnnt", "hybrid_tdt", "contrastive", "attention"},
      "A hybrid has CTC beside its transducer; contrastive pre-trains; attention is a decoder");
  schema.add("model.vocabulary", c.vocabulary, {0, 262144},
             "The number of pieces, without the blank; 0 takes the tokenizer's");
}

void declare_architecture(Schema& schema, ModelConfig& c) {
  declare_kind(schema, c);
  c.encoder.declare(schema);
  for (const auto& family : c.families) family->declare_architecture(schema);
  declare_transducer(schema, c.transducer);
}

void declare_training(Schema& schema, ModelConfig& c) {
  const std::string key = "model.dropout.";
  DropoutRates& rates = c.dropout;
  schema.add(key + "subsampling", rates.subsampling, kDropoutRate, "Before the first block");
  schema.add(key + "encoder", rates.encoder, kDropoutRate, "In and after the blocks' branches");
  schema.add(key + "attention", rates.attention, kDropoutRate, "On the attention weights");
  schema.add(key + "predictor", rates.predictor, kDropoutRate, "After each LSTM layer");
  schema.add(key + "joint", rates.joint, kDropoutRate, "On the joint network's hidden layer");
  schema.add(key + "activation", rates.activation, kDropoutRate,
             "Inside the feed-forward parts, in a family that has a separate rate for them");
  schema.add(key + "layer", rates.layer, kDropoutRate,
             "LayerDrop: the chance that a step skips a block");
  schema.add(key + "head", rates.head, kDropoutRate,
             "Before the CTC head, in a family that has dropout there");
  c.lora.declare_dropout(schema);
  for (const auto& family : c.families) family->declare_training(schema);
}

Settings settings_by(void (*declare)(Schema&, ModelConfig&), ModelConfig config) {
  Schema schema;
  declare(schema, config);
  return schema.settings();
}

}  // namespace

void AttentionConfig::declare(Schema& schema) {
  const std::string key = "model.encoder.";
  schema.add_choice(key + "attention", kind, {"regular", "chunked_limited", "rel_pos_local_attn"},
                    "A band of frames, whole chunks of them, or a band and global tokens");
  schema.add(key + "attention_context", context, {-1, 1e6},
             "[left, right] in the encoder's frames; -1 is no limit, and so is the default. Of "
             "several pairs, each step draws one, and the first decodes");
  schema.add(key + "attention_context_weights", context_weights, {0, 1e6},
             "How often each of those pairs is drawn; equally often by default");
  schema.add(key + "global_tokens", global_tokens, {0, 64},
             "Leading frames that see and are seen by all, with rel_pos_local_attn");
}

graph::MaskChoice AttentionConfig::masks() const {
  if (context.empty()) return {};
  std::vector<kernels::AttentionMask> all;
  for (size_t i = 0; i + 1 < context.size(); i += 2)
    all.push_back(
        {context[i], context[i + 1], kind == Kind::kChunked && context[i + 1] >= 0, global_tokens});
  return {all, context_weights.empty() ? std::vector<double>(all.size(), 1) : context_weights};
}

void AttentionConfig::validate() const {
  if (context.size() % 2 != 0)
    refuse(
        "model.encoder.attention_context must be [left, right], as [128, 128], or several such "
        "pairs, as [70, 13, 70, 6].");
  const auto [all, weights] = masks();
  if (!context_weights.empty() &&
      (2 * weights.size() != context.size() || std::ranges::max(weights) == 0))
    refuse(
        "model.encoder.attention_context has {} pairs. Give "
        "model.encoder.attention_context_weights a number for each, and not only zeros.",
        context.size() / 2);
  const auto splits_a_chunk = [](const kernels::AttentionMask& mask) {
    return mask.chunked && mask.left > 0 && mask.left % mask.chunk() != 0;
  };
  if (kind == Kind::kChunked && (std::ranges::none_of(all, &kernels::AttentionMask::chunked) ||
                                 std::ranges::any_of(all, splits_a_chunk))) {
    refuse(
        "chunked_limited attention has chunks of right + 1 frames, and sees whole ones to the "
        "left. Give such a model.encoder.attention_context, as [70, 13].");
  }
  // NeMo adds the positions to the wrong keys where the two sides differ.
  if (kind == Kind::kLocal && (all.size() > 1 || all[0].left <= 0 || all[0].left != all[0].right)) {
    refuse(
        "rel_pos_local_attn sees equally far to both sides. Give one such "
        "model.encoder.attention_context, as [128, 128], or set model.encoder.attention=regular.");
  }
  if (global_tokens > 0 && kind != Kind::kLocal)
    refuse("model.encoder.global_tokens needs model.encoder.attention=rel_pos_local_attn.");
}

void EncoderSizes::declare(Schema& schema) {
  const std::string key = "model.encoder.";
  schema.add(key + "width", width, kWidth, "Channels between blocks");
  schema.add(key + "blocks", blocks, {1, 256}, "The number of blocks");
  schema.add(key + "heads", heads, {1, 256}, "Attention heads");
  schema.add(key + "feed_forward", feed_forward, kWidth, "Hidden width of the feed-forward parts");
}

void EncoderSizes::validate() const {
  if (width % heads == 0 && width % 2 == 0) return;
  refuse("model.encoder.width is {}. Make it even, and a multiple of model.encoder.heads ({}).",
         width, heads);
}

void ModelConfig::declare(Schema& schema) {
  declare_architecture(schema, *this);
  attention.declare(schema);
  lora.declare(schema);
  declare_training(schema, *this);
}

Settings ModelConfig::architecture() const { return settings_by(declare_architecture, *this); }

Settings ModelConfig::training_settings() const { return settings_by(declare_training, *this); }

Settings ModelConfig::canonical_architecture() const {
  ModelConfig plain = *this;
  plain.families.chosen().canonicalize();
  if (attention.context.empty()) plain.attention.context = {-1, -1};
  plain.attention.context_weights.clear();
  const TransducerConfig unused;
  if (!has_transducer()) plain.transducer = unused;
  if (is_stateless()) plain.transducer.predictor_layers = unused.predictor_layers;
  if (!is_stateless()) plain.transducer.context = unused.context;
  if (!has_durations()) plain.transducer.durations = unused.durations;

  Schema schema;
  declare_kind(schema, plain);
  if (family().traits().uses_encoder_sizes) plain.encoder.declare(schema);
  plain.families.chosen().declare_architecture(schema);
  plain.attention.declare(schema);
  declare_transducer(schema, plain.transducer);
  return schema.settings();
}

// Pre-training measures the use of its codebooks over a group, and the stateless predictor has
// balancers.
bool ModelConfig::shares_statistics(bool running_statistics_are_frozen) const {
  using enum Family::BatchStatistics;
  const Family::BatchStatistics own = family().batch_statistics();
  return !transcribes() || is_stateless() || own == kAlways ||
         (own == kUnlessFrozen && !running_statistics_are_frozen);
}

void ModelConfig::validate_for_training(const data::FrontEndConfig& features) const {
  if (family().traits().takes_waveforms !=
      (features.kind == data::FrontEndConfig::Kind::kWaveform)) {
    refuse("model.family={} and features.kind=waveform go only together. Set both, or neither.",
           families.names_with(&Family::Traits::takes_waveforms));
  }
  if (family().traits().pads_audio != (features.kind == data::FrontEndConfig::Kind::kPadded)) {
    refuse("model.family={} and features.kind=whisper go only together. Set both, or neither.",
           families.names_with(&Family::Traits::pads_audio));
  }
  family().validate_for_training(*this, features);
}

void ModelConfig::validate() const {
  const Family::Traits traits = family().traits();
  attention.validate();
  if (traits.uses_encoder_sizes) encoder.validate();
  family().validate(*this);
  if (!transcribes() && !traits.has_pretraining) {
    refuse("model.head=contrastive cannot pre-train {}. Set model.family={}.", traits.title,
           families.names_with(&Family::Traits::has_pretraining));
  }
  if (has_decoder() != traits.has_decoder) {
    refuse("model.family={} and model.head=attention go only together. Set both, or neither.",
           families.names_with(&Family::Traits::has_decoder));
  }
  if (!attention.context.empty() && !traits.masks_attention) {
    refuse(
        "attention can be limited only with model.family={}. Leave model.encoder.attention_context "
        "out.",
        families.names_with(&Family::Traits::masks_attention));
  }
  if (is_stateless() && has_durations())
    refuse("the stateless predictor goes with RNN-T. Set model.head to rnnt or hybrid_rnnt.");
  if (is_stateless() && transducer.predictor_width % kernels::kContextGroup != 0) {
    refuse("model.transducer.predictor_width is {}. Make it a multiple of {}.",
           transducer.predictor_width, kernels::kContextGroup);
  }
  const std::vector<int>& durations = transducer.durations;
  const bool ascending = std::adjacent_find(durations.begin(), durations.end(),
                                            std::greater_equal()) == durations.end();
  if (has_durations() && (!ascending || std::count(durations.begin(), durations.end(), 1) == 0 ||
                          durations.size() > kernels::kMaxDurations)) {
    refuse("model.transducer.durations must ascend, include 1 and number at most {}, as [0, 1, 2].",
           kernels::kMaxDurations);
  }
}

int64_t ModelConfig::least_frames(std::span<const int32_t> tokens) const {
  int64_t encoded = 1;
  // Without a duration of 0, each label takes a frame, and so does the last blank.
  if (has_durations() && transducer.durations.front() > 0) encoded += std::ssize(tokens);
  if (has_ctc()) {
    int64_t states = std::ssize(tokens);
    for (size_t i = 1; i < tokens.size(); ++i) states += tokens[i] == tokens[i - 1] ? 1 : 0;
    encoded = std::max(encoded, states);
  }
  if (encoded == 1) return 1;  // A shorter utterance is padded to one frame.
  const auto [factor, frames_for_one] = family().subsampling();
  return (encoded - 1) * factor + frames_for_one;
}

}  // namespace headroom::nn
