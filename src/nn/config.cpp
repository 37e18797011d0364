#include "nn/config.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "kernels/conv/context_conv.h"
#include "kernels/loss/transducer.h"
#include "nn/ranges.h"

namespace headroom::nn {
namespace {

void declare_activation(Schema& schema, std::string key, kernels::Activation& field,
                        std::string help) {
  schema.add_choice(std::move(key), field, {"identity", "relu", "silu", "tanh"}, std::move(help));
}

void declare_encoder(Schema& schema, EncoderConfig& c) {
  const std::string key = "model.encoder.";
  schema.add(key + "width", c.width, kWidth, "Channels between blocks");
  schema.add(key + "blocks", c.blocks, {1, 256}, "Conformer blocks");
  schema.add(key + "heads", c.heads, {1, 256}, "Attention heads");
  schema.add(key + "feed_forward", c.feed_forward, kWidth,
             "Hidden width of the feed-forward parts");
  schema.add(key + "conv_kernel", c.conv_kernel, {1, 255}, "Taps of the depthwise convolution");
  schema.add_choice(key + "conv_norm", c.conv_norm, {"batch", "layer"}, "The norm after it");
  declare_activation(schema, key + "activation", c.activation, "In the blocks");
  schema.add_choice(key + "subsampling", c.subsampling, {"dw_striding", "striding"},
                    "FastConformer's separable convolutions, or Conformer's dense ones");
  schema.add(key + "subsampling_factor", c.subsampling_factor, {2, 32}, "A power of two");
  schema.add(key + "subsampling_channels", c.subsampling_channels, kWidth, "Of its convolutions");
  schema.add(key + "biases", c.biases, "Biases in the feed-forward and attention layers");
  schema.add(key + "conv_biases", c.conv_biases, "Biases in the blocks' convolutions");
  schema.add(key + "scale_input", c.scale_input, "Multiply the first block's input by sqrt(width)");
  c.attention.declare(schema);
}

void declare_quartznet(Schema& schema, QuartzNetConfig& c) {
  const std::string key = "model.quartznet.";
  schema.add(key + "channels", c.channels, kWidth,
             "Of the first block, each kind of residual block, and the last two");
  schema.add(key + "taps", c.taps, {1, 1023}, "Of their depthwise convolutions");
  schema.add(key + "copies", c.copies, {1, 16}, "Of each kind of residual block");
  schema.add(key + "units", c.units, {1, 16}, "Convolutions in a residual block");
}

void validate_quartznet(const QuartzNetConfig& c) {
  constexpr size_t kMostKinds = 64;
  if (c.channels.size() < 3 || c.channels.size() > kMostKinds ||
      c.taps.size() != c.channels.size()) {
    refuse("model.quartznet has {} channels and {} taps. Give both the same number, from 3 to {}.",
           c.channels.size(), c.taps.size(), kMostKinds);
  }
  if (c.taps.back() != 1 ||
      std::any_of(c.taps.begin(), c.taps.end(), [](int taps) { return taps % 2 == 0; }))
    refuse("model.quartznet.taps must be odd, and the last must be 1.");
}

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

}  // namespace

void AttentionConfig::declare(Schema& schema) {
  const std::string key = "model.encoder.";
  schema.add_choice(key + "attention", kind, {"regular", "chunked_limited", "rel_pos_local_attn"},
                    "A band of frames, whole chunks of them, or a band and global tokens");
  schema.add(key + "attention_context", context, {-1, 1e6},
             "[left, right] in the encoder's frames; -1 is no limit, and so is the default");
  schema.add(key + "global_tokens", global_tokens, {0, 64},
             "Leading frames that see and are seen by all, with rel_pos_local_attn");
}

void AttentionConfig::validate() const {
  if (!context.empty() && context.size() != 2)
    refuse("model.encoder.attention_context must be [left, right], as [128, 128].");
  if (kind == Kind::kChunked && (right() < 0 || (left() > 0 && left() % (right() + 1) != 0))) {
    refuse(
        "chunked_limited attention has chunks of right + 1 frames, and sees whole ones to the "
        "left. Give such a model.encoder.attention_context, as [70, 13].");
  }
  // NeMo adds the positions to the wrong keys where the two sides differ.
  if (kind == Kind::kLocal && (left() <= 0 || left() != right())) {
    refuse(
        "rel_pos_local_attn sees equally far to both sides. Give such a "
        "model.encoder.attention_context, as [128, 128], or set model.encoder.attention=regular.");
  }
  if (global_tokens > 0 && kind != Kind::kLocal)
    refuse("model.encoder.global_tokens needs model.encoder.attention=rel_pos_local_attn.");
}

void ModelConfig::declare(Schema& schema) {
  schema.add_choice(
      "model.family", family, {"conformer", "quartznet", "wav2vec2", "zipformer"},
      "The encoder. model.encoder.* describes a Conformer; the others have keys of their name");
  schema.add_choice(
      "model.head", head, {"ctc", "rnnt", "tdt", "hybrid_rnnt", "hybrid_tdt", "contrastive"},
      "A hybrid has a CTC head beside its transducer; contrastive pre-trains wav2vec 2.0");
  schema.add("model.vocabulary", vocabulary, {0, 262144},
             "Without the blank; 0 is the tokenizer's");
  declare_encoder(schema, encoder);
  declare_quartznet(schema, quartznet);
  wav2vec2.declare(schema);
  zipformer.declare(schema);
  declare_transducer(schema, transducer);
  constexpr Range kRate = {0, 0.95};
  schema.add("model.dropout.subsampling", dropout.subsampling, kRate, "Before the first block");
  schema.add("model.dropout.encoder", dropout.encoder, kRate, "In and after the blocks' branches");
  schema.add("model.dropout.attention", dropout.attention, kRate, "On the attention weights");
  schema.add("model.dropout.predictor", dropout.predictor, kRate, "After each LSTM layer");
  schema.add("model.dropout.joint", dropout.joint, kRate, "On the joint network's hidden layer");
  schema.add("model.dropout.activation", dropout.activation, kRate,
             "wav2vec 2.0: inside the feed-forward parts");
  schema.add("model.dropout.layer", dropout.layer, kRate,
             "LayerDrop: the chance that a step passes a block by");
  schema.add("model.dropout.head", dropout.head, kRate,
             "wav2vec 2.0, Zipformer: before the CTC head");
  schema.add("model.dropout.quantizer", dropout.quantizer, kRate,
             "wav2vec 2.0: before the quantizer");
  masking.declare(schema);
}

bool ModelConfig::has_batch_norm() const {
  return family == Family::kQuartzNet ||
         (family == Family::kConformer && encoder.conv_norm == EncoderConfig::ConvNorm::kBatch);
}

int ModelConfig::subsampling_factor() const {
  if (family == Family::kWav2Vec2) return wav2vec2.samples_per_frame();
  if (family == Family::kZipformer) return ZipformerConfig::kSubsampling;
  return family == Family::kQuartzNet ? 2 : encoder.subsampling_factor;
}

void ModelConfig::validate() const {
  validate_quartznet(quartznet);
  encoder.attention.validate();
  if (family == Family::kZipformer) zipformer.validate();
  if (is_stateless() && has_durations())
    refuse("the stateless predictor goes with RNN-T. Set model.head to rnnt or hybrid_rnnt.");
  if (is_stateless() && transducer.predictor_width % kernels::kContextGroup != 0) {
    refuse("model.transducer.predictor_width is {}. Make it a multiple of {}.",
           transducer.predictor_width, kernels::kContextGroup);
  }
  if (family == Family::kWav2Vec2) {
    wav2vec2.validate(encoder.width);
  } else if (!transcribes()) {
    refuse("model.head=contrastive pre-trains only wav2vec 2.0. Set model.family=wav2vec2.");
  }
  if (family != Family::kConformer && !encoder.attention.context.empty())
    refuse(
        "only a Conformer's attention can be limited. Leave model.encoder.attention_context out.");
  if (encoder.width % encoder.heads != 0 || encoder.width % 2 != 0) {
    refuse("model.encoder.width is {}. Make it even, and a multiple of model.encoder.heads ({}).",
           encoder.width, encoder.heads);
  }
  if (encoder.conv_kernel % 2 == 0) {
    refuse("model.encoder.conv_kernel is {}. Make it odd.", encoder.conv_kernel);
  }
  if (!std::has_single_bit(static_cast<unsigned>(encoder.subsampling_factor))) {
    refuse("model.encoder.subsampling_factor is {}. Make it a power of two.",
           encoder.subsampling_factor);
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
  int first = 1;  // A shorter utterance is padded to one frame.
  if (encoded > 1 && family == Family::kWav2Vec2) first = wav2vec2.receptive_field();
  if (encoded > 1 && family == Family::kZipformer) first = ZipformerConfig::kFramesForOne;
  return (encoded - 1) * subsampling_factor() + first;
}

void LossConfig::declare(Schema& schema) {
  schema.add_choice("loss.reduction", reduction, {"mean_batch", "mean_volume", "mean", "sum"},
                    "Per utterance, per token, the mean of each one's loss per token, or neither");
  schema.add("loss.ctc_weight", ctc_weight, {0, 1}, "CTC's share of a hybrid's loss");
  schema.add("loss.sigma", sigma, {0, 1},
             "TDT's under-normalisation, which favours long durations");
  schema.add("loss.omega", omega, {0, 1}, "Share of utterances on which TDT trains as plain RNN-T");
  schema.add("loss.fastemit", fastemit, {0, 1}, "FastEmit's lambda; it changes only the gradient");
  schema.add("loss.clamp", clamp, {0, 1e6}, "Limit on a transducer logit's gradient; 0 is none");
  contrastive.declare(schema);
  schema.add("loss.pruning.range", pruning.range, {0, 1e6},
             "Steps of each frame that a stateless transducer's loss keeps; 0 is the exact loss");
  schema.add(
      "loss.pruning.predictor_share", pruning.predictor_share, {0, 0.99},
      "Of the simple loss's log-probabilities, from the predictor alone: icefall's lm_scale");
  schema.add("loss.pruning.simple_weight", pruning.simple_weight, {0, 1},
             "Of the simple loss after the warm-up; it starts at 1");
  schema.add("loss.pruning.warmup_steps", pruning.warmup_steps, {0, 1e9},
             "In which the pruned loss's weight goes from 0.1 to 1");
  schema.add("loss.consistency.weight", consistency.weight, {0, 100},
             "CR-CTC: of the divergence between two masked views, against CTC's 1; 0 is one view");
  schema.add("loss.consistency.warmup_steps", consistency.warmup_steps, {0, 1e9},
             "In which that weight rises from 0");
}

void AugmentConfig::declare(Schema& schema) {
  schema.add("augment.frequency_masks", frequency_masks, {0, 100}, "SpecAugment's bands");
  schema.add("augment.frequency_width", frequency_width, {0, 1000}, "A band has fewer mel bins");
  schema.add("augment.time_masks", time_masks, {0, 100}, "SpecAugment's spans");
  schema.add("augment.time_share", time_share, {0, 1}, "A span has less of its utterance");
  schema.add("augment.time_total_share", time_total_share, {0, 1},
             "If not 0, Lhotse's spans replace those: as few as could cover this share together");
  schema.add("augment.time_frames", time_frames, {1, 1e6},
             "Each of Lhotse's spans has fewer frames");
  schema.add("augment.time_warp", time_warp, {0, 1e6}, "The most frames that warping moves one by");
  schema.add("augment.rect_masks", rect_masks, {0, 100}, "Rectangles that are cut out, as in NeMo");
  schema.add("augment.rect_freq", rect_freq, {0, 1000}, "The most mel bins of a rectangle");
  schema.add("augment.rect_time", rect_time, {0, 1e6}, "The most frames of a rectangle");
  schema.add("augment.mask_prob", mask_prob, {0, 1},
             "Share of utterances that are warped and masked");
  schema.add("augment.fill_with_mean", fill_with_mean,
             "Masks get the utterance's mean and not 0; auto does so with features.normalize=none");
}

// Normalised features have a mean of 0. In raw log-mels, 0 is a loud noise.
kernels::SpecAugmentMasks AugmentConfig::masks(bool features_are_normalized) const {
  const bool fills_with_mean =
      fill_with_mean == Switch::kAuto ? !features_are_normalized : fill_with_mean == Switch::kOn;
  return {.frequency_masks = frequency_masks,
          .frequency_width = frequency_width,
          .time_masks = time_masks,
          .time_share = static_cast<float>(time_share),
          .fills_with_mean = fills_with_mean,
          .time_total_share = static_cast<float>(time_total_share),
          .time_frames = time_frames,
          .time_warp = time_warp,
          .rect_masks = rect_masks,
          .rect_freq = rect_freq,
          .rect_time = rect_time,
          .probability = static_cast<float>(mask_prob)};
}

}  // namespace headroom::nn
