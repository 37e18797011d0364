#include "interop/nemo/encoders.h"

#include <numeric>

#include "base/error.h"

namespace headroom::interop::nemo {
namespace {

using nn::EncoderConfig;
using nn::ModelConfig;
using nn::QuartzNetConfig;

constexpr const char* kLocal = "rel_pos_local_attn";

void read_attention(const Fields& encoder) {
  const json model = encoder.get("self_attention_model", "rel_pos");
  const json style = encoder.get("att_context_style", "regular");
  if (model != "rel_pos" && model != kLocal)
    encoder.refuse_value("self_attention_model", model, "rel_pos and rel_pos_local_attn");
  if (style != "regular" && style != "chunked_limited")
    encoder.refuse_value("att_context_style", style, "regular and chunked_limited");
  encoder.set("model.encoder.attention", model == kLocal ? model : style, "self_attention_model");

  json context = encoder.get("att_context_size", {-1, -1});
  if (context.size() == 1 && context[0].is_array()) context = json(context[0]);
  if (context.size() != 2 || context[0].is_array())
    encoder.refuse_value("att_context_size", context, "one pair of left and right");
  if (context != json{-1, -1})
    encoder.set("model.encoder.attention_context", context, "att_context_size");

  if (model == kLocal && encoder.get("global_tokens", 0) != 0) {
    encoder.map("model.encoder.global_tokens", "global_tokens", 0);
    if (encoder.get("global_tokens", 0) != 1) encoder.require("global_tokens_spacing", 1);
    encoder.require("global_attn_separate", false);
  }
  encoder.require("att_chunk_context_size", nullptr);
  encoder.require("untie_biases", true);
  encoder.pass_over(
      {"att_context_probs", "global_tokens", "global_tokens_spacing", "global_attn_separate"});
}

void read_conformer(const Fields& encoder) {
  encoder.set("model.family", "conformer", "_target_");
  const int width = encoder.get("d_model", 0);
  encoder.map("model.encoder.width", "d_model", 0);
  encoder.map("model.encoder.blocks", "n_layers", 0);
  encoder.map("model.encoder.heads", "n_heads", 4);
  encoder.set("model.encoder.feed_forward",
              int64_t{width} * encoder.get("ff_expansion_factor", 4).get<int>(),
              "ff_expansion_factor");
  encoder.map("model.encoder.scale_input", "xscaling", true);
  encoder.map("model.encoder.biases", "use_bias", true);
  encoder.map("model.encoder.conv_biases", "use_bias", true);
  if (encoder.get("feat_out", -1) != width) encoder.require("feat_out", -1);

  encoder.map("model.encoder.subsampling", "subsampling", "striding");
  encoder.map("model.encoder.subsampling_factor", "subsampling_factor", 4);
  const json channels = encoder.get("subsampling_conv_channels", -1);
  encoder.set("model.encoder.subsampling_channels", channels == -1 ? json(width) : channels,
              "subsampling_conv_channels");
  encoder.require("causal_downsampling", false);
  if (encoder.has("reduction")) encoder.require("reduction_factor", 1);

  const int side = encoder.get("conv_kernel_size", 31).get<int>() / 2;
  encoder.map("model.encoder.conv_kernel", "conv_kernel_size", 31);
  encoder.require("conv_context_size", {side, side});
  encoder.require("conv_context_style", "regular");
  const json norm = encoder.get("conv_norm_type", "batch_norm");
  if (norm != "batch_norm" && norm != "layer_norm")
    encoder.refuse_value("conv_norm_type", norm, "batch_norm and layer_norm");
  encoder.set("model.encoder.conv_norm", norm == "batch_norm" ? "batch" : "layer",
              "conv_norm_type");
  read_attention(encoder);

  encoder.map("model.dropout.subsampling", "dropout_pre_encoder", 0.1);
  encoder.map("model.dropout.encoder", "dropout", 0.1);
  encoder.map("model.dropout.attention", "dropout_att", 0);
  encoder.require_to_train("dropout_emb", 0);
  encoder.require_to_train("stochastic_depth_drop_prob", 0);
  encoder.pass_over({"stochastic_depth_mode", "stochastic_depth_start_layer", "reduction_position",
                     "reduction_factor", "pos_emb_max_len", "subsampling_conv_chunking_factor",
                     "use_pytorch_sdpa", "use_pytorch_sdpa_backends", "sync_max_audio_length"});
}

json write_conformer(const ModelConfig& model) {
  using Kind = nn::AttentionConfig::Kind;
  const EncoderConfig& c = model.encoder;
  return {{"d_model", c.width},
          {"n_layers", c.blocks},
          {"n_heads", c.heads},
          {"ff_expansion_factor", std::max(c.feed_forward / c.width, 1)},
          {"xscaling", c.scale_input},
          {"use_bias", c.biases},
          {"subsampling",
           c.subsampling == EncoderConfig::Subsampling::kDense ? "striding" : "dw_striding"},
          {"subsampling_factor", c.subsampling_factor},
          {"subsampling_conv_channels", c.subsampling_channels},
          {"conv_kernel_size", c.conv_kernel},
          {"conv_norm_type",
           c.conv_norm == EncoderConfig::ConvNorm::kBatch ? "batch_norm" : "layer_norm"},
          {"self_attention_model", c.attention.kind == Kind::kLocal ? kLocal : "rel_pos"},
          {"att_context_style", c.attention.kind == Kind::kChunked ? "chunked_limited" : "regular"},
          {"att_context_size", {c.attention.left(), c.attention.right()}},
          {"global_tokens", c.attention.global_tokens},
          {"dropout_pre_encoder", model.dropout.subsampling},
          {"dropout", model.dropout.encoder},
          {"dropout_att", model.dropout.attention},
          {"dropout_emb", 0.0}};
}

Aliases conformer_names() {
  const std::string block = "encoder.layers.*.", attention = block + "self_attn.";
  return {{"encoder.pre_encode.conv", "encoder.subsampling.layers"},
          {"encoder.pre_encode.out", "encoder.subsampling.linear"},
          {attention + "linear_q", attention + "q_proj"},
          {attention + "linear_k", attention + "k_proj"},
          {attention + "linear_v", attention + "v_proj"},
          {attention + "linear_out", attention + "o_proj"},
          {attention + "linear_pos", attention + "relative_k_proj"},
          {attention + "pos_bias_u", attention + "bias_u"},
          {attention + "pos_bias_v", attention + "bias_v"},
          {block + "conv.batch_norm", block + "conv.norm"}};
}

json quartznet_blocks(const QuartzNetConfig& c, double dropout) {
  json blocks = json::array();
  const size_t last = c.channels.size() - 1;
  for (size_t kind = 0; kind <= last; ++kind) {
    const bool residual = kind > 0 && kind < last - 1;
    const json block = {
        {"filters", c.channels[kind]},      {"kernel", {c.taps[kind]}},
        {"stride", {kind == 0 ? 2 : 1}},    {"dilation", {kind == last - 1 ? 2 : 1}},
        {"repeat", residual ? c.units : 1}, {"residual", residual},
        {"separable", kind != last},        {"dropout", dropout}};
    blocks.insert(blocks.end(), residual ? c.copies : 1, block);
  }
  return blocks;
}

// NeMo lists every block. Runs of equal ones among the residual blocks become copies.
QuartzNetConfig quartznet_sizes(const Fields& encoder) {
  const json blocks = encoder.get("jasper", json::array());
  if (blocks.size() < 3) encoder.refuse_value("jasper", blocks, "QuartzNet's three blocks or more");
  std::vector<std::pair<int, int>> sizes;
  for (size_t index = 0; index < blocks.size(); ++index) {
    const Fields block = encoder.item("jasper", index);
    const json kernel = block.get("kernel", json::array());
    if (kernel.size() != 1 || !kernel[0].is_number())
      block.refuse_value("kernel", kernel, "a list of one number");
    sizes.emplace_back(block.get("filters", 0), kernel[0]);
  }
  const int residual = static_cast<int>(sizes.size()) - 3;
  int copies = residual;
  for (int i = 1; i < residual; ++i) {
    if (sizes[1 + i] != sizes[i]) copies = std::gcd(copies, i);
  }
  QuartzNetConfig config{{}, {}, std::max(copies, 1), encoder.item("jasper", 1).get("repeat", 1)};
  for (int i = 0; i<std::ssize(sizes); i += i> 0 && i <= residual ? copies : 1) {
    config.channels.push_back(sizes[i].first);
    config.taps.push_back(sizes[i].second);
  }
  return config;
}

void read_quartznet(const Fields& encoder) {
  const QuartzNetConfig config = quartznet_sizes(encoder);
  const double dropout = encoder.item("jasper", 0).get("dropout", 0);
  encoder.set("model.family", "quartznet", "_target_");
  encoder.set("model.quartznet.channels", config.channels, "jasper");
  encoder.set("model.quartznet.taps", config.taps, "jasper");
  encoder.set("model.quartznet.copies", config.copies, "jasper");
  encoder.set("model.quartznet.units", config.units, "jasper");
  encoder.set("model.dropout.encoder", dropout, "jasper");
  encoder.require("activation", "relu");
  encoder.require("normalization_mode", "batch");
  encoder.require("residual_mode", "add");
  encoder.require("frame_splicing", 1);
  encoder.require("quantize", false);
  // Without conv_mask, NeMo has other names, and results that depend on the padding.
  encoder.require("conv_mask", true);
  encoder.pass_over({"norm_groups", "init_mode"});

  const json expected = quartznet_blocks(config, dropout);
  for (size_t index = 0; index < expected.size(); ++index) {
    const Fields block = encoder.item("jasper", index);
    for (const char* field : {"filters", "kernel", "stride", "dilation", "repeat", "residual"})
      block.require(field, expected[index][field]);
    block.require("separable", expected[index]["separable"], false);
    block.require_to_train("dropout", dropout);
    for (const char* field : {"residual_dense", "se", "stride_last"}) block.require(field, false);
    for (const char* field : {"groups", "kernel_size_factor"}) block.require(field, 1);
    for (const char* field : {"heads", "future_context"}) block.require(field, -1);
    block.require("residual_mode", "add");
    block.pass_over({"se_reduction_ratio", "se_context_size", "se_interpolation_mode"});
    block.refuse_others();
  }
}

json write_quartznet(const ModelConfig& model) {
  return {{"activation", "relu"},
          {"conv_mask", true},
          {"jasper", quartznet_blocks(model.quartznet, model.dropout.encoder)}};
}

}  // namespace

const std::vector<EncoderFormat>& encoder_formats() {
  static const std::vector<EncoderFormat> formats = {
      {ModelConfig::Family::kConformer, "ConformerEncoder", read_conformer, write_conformer,
       [](const ModelConfig& model) { return model.encoder.width; }, conformer_names()},
      {ModelConfig::Family::kQuartzNet, "ConvASREncoder", read_quartznet, write_quartznet,
       [](const ModelConfig& model) { return model.quartznet.channels.back(); }}};
  return formats;
}

const EncoderFormat& encoder_format(const ModelConfig& model) {
  for (const EncoderFormat& format : encoder_formats()) {
    if (format.family == model.family) return format;
  }
  refuse("NeMo has no encoder of this model.family. Use --format hf.");
}

}  // namespace headroom::interop::nemo
