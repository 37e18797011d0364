#include "families/zipformer/icefall_architecture.h"

#include <algorithm>

#include "base/error.h"
#include "families/zipformer/embedding.h"

namespace headroom::zipformer {
namespace {

class Reader {
 public:
  explicit Reader(const formats::TensorSource& tensors)
      : origin_(tensors.origin()), shapes_(tensors.shapes()) {}

  Settings read(int mel_bins, int position_width) {
    refuse_other_models();
    set("family", "zipformer");
    read_embedding(mel_bins);
    for (int stack = 0; stack == 0 || has_any(stack_name(stack)); ++stack)
      read_stack(stack, position_width);
    read_heads();
    return settings_;
  }

 private:
  static std::string stack_name(int index) { return fmt::format("encoder.encoders.{}.", index); }

  bool has_any(const std::string& prefix) const {
    const auto next = shapes_.lower_bound(prefix);
    return next != shapes_.end() && next->first.starts_with(prefix);
  }

  int64_t size(const std::string& name, size_t dimension = 0) const {
    const auto found = shapes_.find(name);
    if (found == shapes_.end() || found->second.size() <= dimension) {
      refuse("{}: the tensor {} is {}. Give a whole checkpoint of icefall's `zipformer` recipe.",
             origin_, name, found == shapes_.end() ? "missing" : "of the wrong shape");
    }
    return found->second[dimension];
  }

  Setting& setting(const std::string& key, bool is_list) {
    const auto found = std::find_if(settings_.begin(), settings_.end(), [&](const Setting& each) {
      return each.key == "model." + key;
    });
    if (found != settings_.end()) return *found;
    return settings_.emplace_back(Setting{"model." + key, {}, is_list, origin_});
  }
  void set(const std::string& key, const std::string& value) {
    setting(key, false).values = {value};
  }
  void set(const std::string& key, int64_t value) { set(key, std::to_string(value)); }
  void append(const std::string& key, int64_t value) {
    setting("zipformer." + key, true).values.push_back(std::to_string(value));
  }

  void refuse_other_models() const {
    if (!has_any("encoder_embed.convnext.")) {
      refuse(
          "{}: this is of one of icefall's other recipes. headroom reads the models of its "
          "`zipformer` recipe (Zipformer2).",
          origin_);
    }
    if (has_any("attention_decoder.")) {
      refuse(
          "{}: headroom has no attention decoder (--use-attention-decoder 1). Remove the tensors "
          "attention_decoder.* to use the other heads.",
          origin_);
    }
  }

  void read_embedding(int mel_bins) {
    for (const int layer : {0, 4, 7})
      append("front_channels", size(fmt::format("encoder_embed.conv.{}.weight", layer)));
    if (size("encoder_embed.out.weight", 1) !=
        size("encoder_embed.conv.7.weight") * Embedding::bins_left(mel_bins)) {
      refuse(
          "{}: this model does not take {} mel bins. Put a headroom.yaml beside it that sets "
          "features.mel_bins.",
          origin_, mel_bins);
    }
  }

  void read_stack(int index, int position_width) {
    const bool is_slower = has_any(stack_name(index) + "downsample.");
    append("factors", is_slower ? size(stack_name(index) + "downsample.bias") : 1);
    const std::string layers = stack_name(index) + (is_slower ? "encoder.layers." : "layers.");
    int count = 1;
    while (has_any(fmt::format("{}{}.", layers, count))) ++count;
    append("layers", count);

    const std::string layer = layers + "0.";
    const int64_t width = size(layer + "norm.bias");
    append("widths", width);
    // The unmasked widths matter only in training, and the tensors do not show them. This rule
    // gives the values of icefall's recipe at all its model sizes.
    append("unmasked_widths", std::min<int64_t>(width, width <= 256   ? 192
                                                       : width <= 512 ? 256
                                                                      : 320));
    append("feed_forward", size(layer + "feed_forward2.in_proj.weight"));
    const std::string depthwise = layer + "conv_module1.depthwise_conv.";
    const bool is_causal = has_any(depthwise + "causal_conv.");
    set("zipformer.causal", is_causal ? "true" : "false");
    append("taps", size(depthwise + (is_causal ? "chunkwise_conv.weight" : "weight"), 2));

    const std::string positions = layer + "self_attn_weights.linear_pos.weight";
    const int64_t heads = size(positions) / position_width;
    const int64_t keys = (size(layer + "self_attn_weights.in_proj.weight") - size(positions)) / 2;
    const int64_t values = size(layer + "self_attn1.in_proj.weight");
    if (heads == 0 || size(positions) % position_width != 0 || keys % heads != 0 ||
        values % heads != 0) {
      refuse(
          "{}: stack {} has no heads with a pos_head_dim of {}. Put a headroom.yaml beside it that "
          "sets model.zipformer.position_width.",
          origin_, index, position_width);
    }
    append("heads", heads);
    set("zipformer.position_width", position_width);
    set("zipformer.key_width", keys / heads);
    set("zipformer.value_width", values / heads);
    set("zipformer.encoding_width", size(positions, 1));
  }

  void read_heads() {
    const bool ctc = has_any("ctc_output.");
    const bool transducer = !ctc || has_any("joiner.");
    set("head", !transducer ? "ctc" : ctc ? "hybrid_rnnt" : "rnnt");
    set("vocabulary", size(transducer ? "joiner.output_linear.bias" : "ctc_output.1.bias") - 1);
    if (!transducer) return;
    set("transducer.predictor", "stateless");
    set("transducer.activation", "tanh");
    set("transducer.predictor_width", size("decoder.embedding.weight", 1));
    set("transducer.joint_width", size("joiner.output_linear.weight", 1));
    set("transducer.context", has_any("decoder.conv.") ? size("decoder.conv.weight", 2) : 1);
  }

  std::string origin_;
  std::map<std::string, formats::Dimensions> shapes_;
  Settings settings_;
};

}  // namespace

Settings read_architecture(const formats::TensorSource& tensors, int mel_bins, int position_width) {
  return Reader(tensors).read(mel_bins, position_width);
}

}  // namespace headroom::zipformer
