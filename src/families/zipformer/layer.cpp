#include "families/zipformer/layer.h"

#include <cmath>

#include "ops/conv/convolution.h"
#include "ops/nn/channels.h"
#include "ops/nn/masks.h"
#include "ops/nn/pointwise.h"
#include "ops/nn/swoosh.h"

namespace headroom::nn::zipformer {
namespace {

constexpr float kOutputScale = 0.05F;

// Keeps a branch from fading away before it has learnt anything.
ops::Balancing branch_balancing(const Pace& pace, double first_size, double least_size,
                                double most_size) {
  return {0.3, 0.7, pace({{0, first_size}, {4000, least_size}}), most_size, pace(0.05)};
}

Tensor add_or_skip(Tensor x, Tensor branch, const ops::Ramp& rate) {
  return ops::add_masked(x, branch, ops::draw_skips(*x.graph, rate));
}

}  // namespace

AttentionWeights::AttentionWeights(const Module& module, const ZipformerConfig& config,
                                   const Stack& stack)
    : heads(stack.heads),
      key_width(config.key_width),
      in(module / "in_proj",
         {int64_t{heads} * (2 * key_width + config.position_width), stack.width}, true,
         std::pow(static_cast<float>(key_width), -0.25F)),
      position(module / "linear_pos",
               {int64_t{heads} * config.position_width, config.encoding_width}, false,
               kOutputScale) {}

ops::SharedAttention AttentionWeights::operator()(Tensor x, Tensor positions,
                                                  const Pace& pace) const {
  const ops::ColumnRange keys{heads * key_width, heads * key_width};
  x = ops::balance(in(x), {0.4, 0.6, 0, 100, pace(0.025)}, keys);
  x = ops::whiten(x, whitening(pace, 3, 6, 0.025, heads), keys);
  return {x, ops::omit_for_step(position(positions), pace({{0, 0.5}, {4000, 0}})), heads};
}

SelfAttention::SelfAttention(const Module& module, const Stack& stack, int value_width)
    : in(module / "in_proj", {int64_t{stack.heads} * value_width, stack.width}),
      out(module / "out_proj", {stack.width, in.weight.rows}, true, kOutputScale) {}

Tensor SelfAttention::operator()(Tensor x, const ops::SharedAttention& weights, const Pace& pace,
                                 const ops::SharedAttention::Noise& noise) const {
  return ops::whiten(out(weights(in(x), weights.heads, noise)), whitening(pace, 7.5, 22.5));
}

NonlinearAttention::NonlinearAttention(const Module& module, int width)
    : in(module / "in_proj", {int64_t{3} * (3 * width / 4), width}),
      out(module / "out_proj", {width, 3 * width / 4}, true, kOutputScale) {}

Tensor NonlinearAttention::operator()(Tensor x, const ops::SharedAttention& weights,
                                      const Pace& pace) const {
  const int hidden = out.weight.columns();
  Tensor thirds = ops::balance(in(x),
                               {pace({{0, 0.25}, {20000, 0.05}}), pace({{0, 0.75}, {20000, 0.95}}),
                                0.5, 5, usual_balancer_chance(pace)},
                               {0, hidden});
  thirds = ops::whiten(thirds, whitening(pace, 5, 10), {hidden, hidden});
  x = weights(ops::tanh_gate(thirds), 1, {.uniform_chance = pace({{0, 0.25}, {4000, 0.025}})});
  return ops::whiten(out(ops::times_last_third(x, thirds)), whitening(pace, 5, 15));
}

FeedForward::FeedForward(const Module& module, int width, int hidden)
    : in(module / "in_proj", {hidden, width}),
      out(module / "out_proj", {width, hidden}, true, 0.1F) {}

Tensor FeedForward::operator()(Tensor x, const Pace& pace) const {
  x = ops::balance(in(x), hidden_balancing(pace));
  x = ops::swoosh_left(x, ops::draw_dropout(*x.graph, dropout_rate(pace), x.width()));
  return ops::whiten(out(x), whitening(pace, 7.5, 15));
}

Convolution::Convolution(const Module& module, const Stack& stack)
    : in(module / "in_proj", {int64_t{2} * stack.width, stack.width}),
      depthwise(module / "depthwise_conv", {stack.width, 1, stack.taps}),
      out(module / "out_proj", {stack.width, stack.width}, true, kOutputScale) {}

Tensor Convolution::operator()(Tensor x, const Pace& pace) const {
  const ops::ColumnRange gates{x.width(), x.width()};
  const ops::Ramp chance = usual_balancer_chance(pace);
  x = ops::balance(
      in(x), {pace({{0, 0.05}, {8000, 0.025}}), 1, 1.5, pace({{0, 5}, {8000, 10}}), chance}, gates);
  x = ops::depthwise_conv1d(ops::glu(x), depthwise.weight, depthwise.bias);
  x = ops::balance(x,
                   {pace({{0, 0.1}, {8000, 0.05}}), 1, pace({{0, 0.2}, {20000, 0.5}}), 10, chance});
  return out(ops::swoosh_right(ops::whiten(x, whitening(pace, 7.5, 15))));
}

Layer::Layer(const Module& module, const ZipformerConfig& config, const Stack& stack)
    : weights_(module / "self_attn_weights", config, stack),
      feed_forward1_(module / "feed_forward1", stack.width, stack.feed_forward * 3 / 4),
      nonlinear_(module / "nonlin_attention", stack.width),
      attention1_(module / "self_attn1", stack, config.value_width),
      convolution1_(module / "conv_module1", stack),
      feed_forward2_(module / "feed_forward2", stack.width, stack.feed_forward),
      middle_bypass_(module / "bypass_mid", stack.width),
      attention2_(module / "self_attn2", stack, config.value_width),
      convolution2_(module / "conv_module2", stack),
      feed_forward3_(module / "feed_forward3", stack.width, stack.feed_forward * 5 / 4),
      norm_(module / "norm", stack.width),
      bypass_(module / "bypass", stack.width) {}

Tensor Layer::operator()(Tensor input, Tensor positions, const Pace& pace,
                         const ops::Ramp& skip_rate) const {
  const ops::Ramp skips = pace({{0, 0.2}, {4000, 0.05}, {16000, 0}});
  const ops::Ramp rare_skips = pace({{0, 0.1}, {4000, 0.01}, {50000, 0}});
  const ops::Ramp chance = usual_balancer_chance(pace);
  const auto branch = [&](Tensor x, double first_size, double least_size, double most_size) {
    return ops::balance(x, branch_balancing(pace, first_size, least_size, most_size));
  };

  const ops::SharedAttention weights = weights_(input, positions, pace);
  Tensor x = ops::residual(input, feed_forward1_(input, pace));
  const Tensor attends = ops::draw_skips(*x.graph, skips);
  x = ops::add_masked(x, branch(nonlinear_(x, weights, pace), 0.004, 0.02, 100), attends);
  // The scores' penalty counts once, however often the weights are used.
  const ops::SharedAttention::Noise penalty{
      .penalty_chance = pace(0.1), .score_limit = 25, .penalty = 1e-4};
  x = ops::add_masked(x, attention1_(x, weights, pace, penalty), attends);
  x = add_or_skip(x, convolution1_(x, pace), skips);
  x = add_or_skip(x, branch(feed_forward2_(x, pace), 0, 0.1, 2), rare_skips);
  x = middle_bypass_(input, x, pace);

  x = ops::add_masked(x, attention2_(x, weights, pace, {}), attends);
  x = add_or_skip(x, convolution2_(x, pace), skips);
  x = add_or_skip(x, branch(feed_forward3_(x, pace), 0, 0.2, 4), rare_skips);
  x = norm_(ops::balance(x, {0.45, 0.55, 0.2, 4, chance}), pace);
  x = bypass_(input, x, pace, ops::draw_skips(*x.graph, skip_rate));
  return ops::whiten(ops::balance(x, {0.45, 0.55, 0.1, 4, chance}), whitening(pace, 4, 12));
}

}  // namespace headroom::nn::zipformer
