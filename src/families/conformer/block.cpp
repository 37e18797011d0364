#include "families/conformer/block.h"

#include "ops/attention/attention.h"
#include "ops/conv/convolution.h"
#include "ops/nn/layer_drop.h"
#include "ops/nn/pointwise.h"

namespace headroom::nn {

using Scope = graph::Graph::Scope;

FeedForward::FeedForward(const Module& block, const std::string& name, const EncoderConfig& c)
    : module_(block / name),
      norm_(block / ("norm_" + name), c.width),
      expand_(module_ / "linear1", {c.feed_forward, c.width}, c.biases),
      contract_(module_ / "linear2", {c.width, c.feed_forward}, c.biases),
      activation_(c.activation) {}

ops::Biased FeedForward::operator()(Tensor x, const Mode& mode) const {
  const Scope scope(*x.graph, module_.name());
  return contract_.leaving_bias(
      ops::activate(expand_.leaving_bias(norm_(x)), activation_, mode.dropout.encoder));
}

SelfAttention::SelfAttention(const Module& block, const EncoderConfig& c)
    : module_(block / "self_attn"),
      norm_(block / "norm_self_att", c.width),
      qkv_(module_ / "qkv_proj", {3 * c.width, c.width}, c.biases),
      position_(module_ / "relative_k_proj", {c.width, c.width}, false),
      content_bias_(module_.parameter("bias_u", {c.heads, c.width / c.heads}, {})),
      position_bias_(module_.parameter("bias_v", {c.heads, c.width / c.heads}, {})),
      out_(module_ / "o_proj", {c.width, c.width}, c.biases),
      context_{c.attention.left(), c.attention.right(),
               c.attention.kind == AttentionConfig::Kind::kChunked, c.attention.global_tokens} {}

ops::Biased SelfAttention::operator()(Tensor x, Tensor positions, const Mode& mode) const {
  const Scope scope(*x.graph, module_.name());
  const Tensor qkv = qkv_(norm_(x));
  return out_.leaving_bias(ops::relative_attention(
      qkv, position_(positions), content_bias_, position_bias_, mode.dropout.attention, context_));
}

ConvolutionModule::ConvolutionModule(const Module& block, const EncoderConfig& c)
    : module_(block / "conv"),
      norm_(block / "norm_conv", c.width),
      expand_(module_ / "pointwise_conv1", {2 * c.width, c.width, 1}, c.conv_biases),
      depthwise_(module_ / "depthwise_conv", {c.width, 1, c.conv_kernel}, c.conv_biases),
      inner_norm_(module_ / "norm", c.width),
      contract_(module_ / "pointwise_conv2", {c.width, c.width, 1}, c.conv_biases),
      activation_(c.activation) {
  if (c.conv_norm == EncoderConfig::ConvNorm::kLayer) return;
  const Module norm = module_ / "norm";
  batch_norm_ = {inner_norm_.weight, inner_norm_.bias, norm.statistic("running_mean", c.width, 0),
                 norm.statistic("running_var", c.width, 1)};
}

ops::Biased ConvolutionModule::operator()(Tensor x, const Mode& mode) const {
  const Scope scope(*x.graph, module_.name());
  x = ops::glu(expand_(norm_(x)));
  x = ops::depthwise_conv1d(x, depthwise_.weight, depthwise_.bias);
  x = batch_norm_ ? ops::batch_norm(x, *batch_norm_, mode.frozen_statistics, activation_)
                  : ops::activate(inner_norm_(x), activation_);
  return contract_.leaving_bias(x);
}

ConformerBlock::ConformerBlock(const Module& module, const EncoderConfig& config)
    : name_(module.name()),
      first_feed_forward_(module, "feed_forward1", config),
      attention_(module, config),
      convolution_(module, config),
      second_feed_forward_(module, "feed_forward2", config),
      norm_(module / "norm_out", config.width) {}

Tensor ConformerBlock::operator()(Tensor input, Tensor positions, const Mode& mode) const {
  const Scope scope(*input.graph, name_, true);
  const double dropout = mode.dropout.encoder;
  Tensor x = ops::residual(input, first_feed_forward_(input, mode), dropout, 0.5);
  x = ops::residual(x, attention_(x, positions, mode), dropout);
  x = ops::residual(x, convolution_(x, mode), dropout);
  x = ops::residual(x, second_feed_forward_(x, mode), dropout, 0.5);
  return ops::layer_drop(input, norm_(x), mode.dropout.layer);
}

}  // namespace headroom::nn
