#include "families/conformer/nemo_encoder.h"

#include <cmath>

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

  const json given = encoder.get("att_context_size", {-1, -1});
  json context = json::array();
  for (const json& pair :
       given.is_array() && !given.empty() && given[0].is_array() ? given : json::array({given})) {
    if (!pair.is_array() || pair.size() != 2)
      encoder.refuse_value("att_context_size", given, "pairs of left and right");
    context.insert(context.end(), pair.begin(), pair.end());
  }
  if (context != json{-1, -1})
    encoder.set("model.encoder.attention_context", context, "att_context_size");
  if (context.size() > 2 && encoder.has("att_context_probs"))
    encoder.map("model.encoder.attention_context_weights", "att_context_probs", nullptr);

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
  encoder.map("model.encoder.causal_subsampling", "causal_downsampling", false);
  if (encoder.has("reduction")) encoder.require("reduction_factor", 1);

  const int taps = encoder.get("conv_kernel_size", 31);
  encoder.map("model.encoder.conv_kernel", "conv_kernel_size", 31);
  const json centred = {taps / 2, taps / 2}, given = encoder.get("conv_context_size", nullptr);
  const json& sides = given.is_null() ? centred : given;
  if (sides != centred && sides != "causal" && sides != json{taps - 1, 0})
    encoder.refuse_value("conv_context_size", sides,
                         "causal, and equally many frames on both sides");
  encoder.set("model.encoder.causal_conv", sides != centred, "conv_context_size");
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

json write_contexts(const graph::MaskChoice& choice) {
  json pairs = json::array();
  for (const kernels::AttentionMask& mask : choice.masks) pairs.push_back({mask.left, mask.right});
  return pairs.size() == 1 ? pairs[0] : pairs;
}

// NeMo wants the shares to add up to exactly 1, which multiples of a power of two do in any order.
json write_shares(const std::vector<double>& weights) {
  if (weights.empty()) return nullptr;
  constexpr double kUnit = 0x1p-16;
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  std::vector<double> shares;
  shares.reserve(weights.size());
  for (const double weight : weights) shares.push_back(std::floor(weight / total / kUnit) * kUnit);
  *std::ranges::max_element(shares) += 1 - std::accumulate(shares.begin(), shares.end(), 0.0);
  return shares;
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
      {"att_context_size", write_contexts(c.attention.masks())},
      {"att_context_probs", write_shares(c.attention.context_weights)},
      {"causal_downsampling", c.causal_subsampling},
      {"conv_context_size", c.causal_conv ? json("causal") : json()},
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
