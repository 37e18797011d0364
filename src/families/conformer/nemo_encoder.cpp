#include "families/conformer/nemo_encoder.h"

#include "families/conformer/family.h"

namespace headroom::conformer {
namespace {

using interop::Fields;
using nlohmann::json;
using nn::ModelConfig;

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
  const Architecture c = architecture_of(model);
  return {
      {"d_model", c.width},
      {"n_layers", c.blocks},
      {"n_heads", c.heads},
      {"ff_expansion_factor", std::max(c.feed_forward / c.width, 1)},
      {"xscaling", c.scale_input},
      {"use_bias", c.biases},
      {"subsampling", c.subsampling == Config::Subsampling::kDense ? "striding" : "dw_striding"},
      {"subsampling_factor", c.subsampling_factor},
      {"subsampling_conv_channels", c.subsampling_channels},
      {"conv_kernel_size", c.conv_kernel},
      {"conv_norm_type", c.conv_norm == Config::ConvNorm::kBatch ? "batch_norm" : "layer_norm"},
      {"self_attention_model", c.attention.kind == Kind::kLocal ? kLocal : "rel_pos"},
      {"att_context_style", c.attention.kind == Kind::kChunked ? "chunked_limited" : "regular"},
      {"att_context_size", {c.attention.left(), c.attention.right()}},
      {"global_tokens", c.attention.global_tokens},
      {"dropout_pre_encoder", model.dropout.subsampling},
      {"dropout", model.dropout.encoder},
      {"dropout_att", model.dropout.attention},
      {"dropout_emb", 0.0}};
}

interop::Aliases conformer_names() {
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

}  // namespace

interop::nemo::EncoderFormat nemo_encoder() {
  return {"conformer",
          "ConformerEncoder",
          read_conformer,
          write_conformer,
          [](const ModelConfig& model) { return model.encoder.width; },
          conformer_names()};
}

}  // namespace headroom::conformer
