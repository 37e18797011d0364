#include "families/conformer/block.h"

#include "ops/attention/attention.h"
#include "ops/conv/convolution.h"
#include "ops/masks/layer_drop.h"
#include "ops/nn/pointwise.h"

namespace headroom::conformer {

using Scope = graph::Graph::Scope;

FeedForward::FeedForward(const nn::Module& block, const std::string& name, const Architecture& c)
    : module_(block / name),
      norm_(block / ("norm_" + name), c.width),
      expand_(module_ / "linear1", {c.feed_forward, c.width}, c.biases),
      contract_(module_ / "linear2", {c.width, c.feed_forward}, c.biases),
      activation_(c.activation) {}

Tensor FeedForward::operator()(Tensor x, const nn::Mode& mode) const {
  const Scope scope(*x.graph, module_.name());
  return contract_(
      ops::dropout(ops::activate(expand_(norm_(x)), activation_), mode.dropout.encoder));
}

SelfAttention::SelfAttention(const nn::Module& block, const Architecture& c)
    : module_(block / "self_attn"),
      norm_(block / "norm_self_att", c.width),
      qkv_(module_ / "qkv_proj", {3 * c.width, c.width}, c.biases),
      position_(module_ / "relative_k_proj", {c.width, c.width}, false),
      content_bias_(module_.parameter("bias_u", {c.heads, c.width / c.heads}, {})),
      position_bias_(module_.parameter("bias_v", {c.heads, c.width / c.heads}, {})),
      out_(module_ / "o_proj", {c.width, c.width}, c.biases),
      heads_(c.heads) {}

Tensor SelfAttention::operator()(Tensor x, Tensor positions, const nn::Horizon& horizon,
                                 const nn::Mode& mode) const {
  const Scope scope(*x.graph, module_.name());
  const auto [q, k, v] = ops::split_heads(qkv_(norm_(x)), heads_);
  const ops::Positions relative{.table = position_(positions),
                                .content_bias = content_bias_,
                                .position_bias = position_bias_};
  const ops::Heads keys = horizon.visible(k), values = horizon.visible(v);
  return out_(ops::attention(q, keys, values, horizon.attention_mask(), relative,
                             {.dropout = mode.dropout.attention}));
}

ConvolutionModule::ConvolutionModule(const nn::Module& block, const Architecture& c)
    : module_(block / "conv"),
      norm_(block / "norm_conv", c.width),
      expand_(module_ / "pointwise_conv1", {2 * c.width, c.width, 1}, c.conv_biases),
      depthwise_(module_ / "depthwise_conv", {c.width, 1, c.conv_kernel}, c.conv_biases),
      inner_norm_(module_ / "norm", c.width),
      contract_(module_ / "pointwise_conv2", {c.width, c.width, 1}, c.conv_biases),
      activation_(c.activation),
      is_causal_(c.causal_conv) {
  if (c.conv_norm == Config::ConvNorm::kLayer) return;
  const nn::Module norm = module_ / "norm";
  batch_norm_ = {inner_norm_.weight, inner_norm_.bias, norm.statistic("running_mean", c.width, 0),
                 norm.statistic("running_var", c.width, 1)};
}

Tensor ConvolutionModule::operator()(Tensor x, const nn::Horizon& horizon,
                                     const nn::Mode& mode) const {
  const Scope scope(*x.graph, module_.name());
  x = ops::glu(expand_(norm_(x)));
  x = is_causal_ ? horizon.causal_conv1d(x, depthwise_.weight, depthwise_.bias)
                 : ops::depthwise_conv1d(x, depthwise_.weight, depthwise_.bias);
  x = batch_norm_ ? ops::batch_norm(x, *batch_norm_, mode.frozen_statistics) : inner_norm_(x);
  return contract_(ops::activate(x, activation_));
}

Block::Block(const nn::Module& module, const Architecture& config)
    : name_(module.name()),
      first_feed_forward_(module, "feed_forward1", config),
      attention_(module, config),
      convolution_(module, config),
      second_feed_forward_(module, "feed_forward2", config),
      norm_(module / "norm_out", config.width) {}

Tensor Block::operator()(Tensor input, Tensor positions, const nn::Horizon& horizon,
                         const nn::Mode& mode) const {
  const Scope scope(*input.graph, name_, true);
  const auto add = [&](Tensor x, Tensor branch, double share = 1) {
    return ops::residual(x, ops::dropout(branch, mode.dropout.encoder, share));
  };
  Tensor x = add(input, first_feed_forward_(input, mode), 0.5);
  x = add(x, attention_(x, positions, horizon, mode));
  x = add(x, convolution_(x, horizon, mode));
  x = add(x, second_feed_forward_(x, mode), 0.5);
  return ops::layer_drop(input, norm_(x), mode.dropout.layer);
}

}  // namespace headroom::conformer
