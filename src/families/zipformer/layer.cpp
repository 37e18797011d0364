#include "families/zipformer/layer.h"

#include <cmath>

#include "ops/conv/chunk_edges.h"
#include "ops/conv/convolution.h"
#include "ops/masks/masks.h"
#include "ops/nn/channels.h"
#include "ops/nn/pointwise.h"
#include "ops/nn/swoosh.h"

namespace headroom::zipformer {
namespace {

constexpr float kOutputScale = 0.05F;

// Bounds on the mean absolute value of a branch. The lower one rises from `first_least` to `least`.
struct BranchSize {
  double first_least, least, most;
};

// Keeps a branch from fading away before it has learnt anything.
Tensor balance_branch(Tensor x, const Ramps& ramps, const BranchSize& size) {
  return ops::balance(x, {.least_positive = 0.3,
                          .most_positive = 0.7,
                          .least_size = ramps.through({{0, size.first_least}, {4000, size.least}}),
                          .most_size = size.most,
                          .chance = ramps.constant(0.05)});
}

// Keeps the sum of a layer's branches centred on zero, and of moderate size.
Tensor balance_sum(Tensor x, const Ramps& ramps, double least_size) {
  return ops::balance(x, {.least_positive = 0.45,
                          .most_positive = 0.55,
                          .least_size = least_size,
                          .most_size = 4,
                          .chance = usual_balancer_chance(ramps)});
}

Tensor add_or_skip(Tensor x, Tensor branch, const Ramp& rate) {
  return ops::add_masked(x, branch, ops::draw_skips(*x.graph, rate));
}

}  // namespace

AttentionWeights::AttentionWeights(const nn::Module& module, const Config& config,
                                   const Stack& stack)
    : heads(stack.heads),
      key_width(config.key_width),
      in(module / "in_proj",
         {int64_t{heads} * (2 * key_width + config.position_width), stack.width}, true,
         std::pow(static_cast<float>(key_width), -0.25F)),
      position(module / "linear_pos",
               {int64_t{heads} * config.position_width, config.encoding_width}, false,
               kOutputScale) {}

SharedAttention AttentionWeights::operator()(Tensor x, Tensor positions, const nn::Horizon& horizon,
                                             const Ramps& ramps) const {
  const ops::ColumnRange keys{.first = heads * key_width, .count = heads * key_width};
  x = ops::balance(in(x),
                   {.least_positive = 0.4,
                    .most_positive = 0.6,
                    .least_size = 0,
                    .most_size = 100,
                    .chance = ramps.constant(0.025)},
                   keys);
  x = whiten(x, ramps, {.first_limit = 3, .last_limit = 6, .strength = 0.025, .parts = heads},
             keys);
  return {x, ops::omit_for_step(position(positions), ramps.through({{0, 0.5}, {4000, 0}})), heads,
          horizon};
}

SelfAttention::SelfAttention(const nn::Module& module, const Stack& stack, int value_width)
    : in(module / "in_proj", {int64_t{stack.heads} * value_width, stack.width}),
      out(module / "out_proj", {stack.width, in.weight.rows}, true, kOutputScale) {}

Tensor SelfAttention::operator()(Tensor x, const SharedAttention& weights, const Ramps& ramps,
                                 const ops::AttentionOptions& noise) const {
  return whiten(out(weights(in(x), weights.heads(), noise)), ramps,
                {.first_limit = 7.5, .last_limit = 22.5});
}

NonlinearAttention::NonlinearAttention(const nn::Module& module, int width)
    : in(module / "in_proj", {int64_t{3} * (3 * width / 4), width}),
      out(module / "out_proj", {width, 3 * width / 4}, true, kOutputScale) {}

Tensor NonlinearAttention::operator()(Tensor x, const SharedAttention& weights,
                                      const Ramps& ramps) const {
  const int hidden = out.weight.columns();
  Tensor thirds = ops::balance(in(x),
                               {.least_positive = ramps.through({{0, 0.25}, {20000, 0.05}}),
                                .most_positive = ramps.through({{0, 0.75}, {20000, 0.95}}),
                                .least_size = 0.5,
                                .most_size = 5,
                                .chance = usual_balancer_chance(ramps)},
                               {.first = 0, .count = hidden});
  thirds = whiten(thirds, ramps, {.first_limit = 5, .last_limit = 10},
                  {.first = hidden, .count = hidden});
  x = weights(ops::tanh_gate(thirds), 1,
              {.uniform_chance = ramps.through({{0, 0.25}, {4000, 0.025}})});
  return whiten(out(ops::times_last_third(x, thirds)), ramps, {.first_limit = 5, .last_limit = 15});
}

FeedForward::FeedForward(const nn::Module& module, int width, int hidden)
    : in(module / "in_proj", {hidden, width}),
      out(module / "out_proj", {width, hidden}, true, 0.1F) {}

Tensor FeedForward::operator()(Tensor x, const Ramps& ramps) const {
  x = ops::balance(in(x), hidden_balancing(ramps));
  x = ops::swoosh_left(x, ops::draw_dropout(*x.graph, dropout_rate(ramps), x.width()));
  return whiten(out(x), ramps, {.first_limit = 7.5, .last_limit = 15});
}

DepthwiseConvolution::DepthwiseConvolution(const nn::Module& module, const Stack& stack,
                                           bool is_causal)
    : causal(is_causal ? std::optional(nn::Affine(module / "causal_conv",
                                                  {stack.width, 1, stack.taps / 2 + 1}, true, 1))
                       : std::nullopt),
      centred(is_causal ? module / "chunkwise_conv" : module, {stack.width, 1, stack.taps}),
      edges(is_causal ? module.parameter("chunkwise_conv_scale", {2, stack.width, stack.taps}, {})
                      : Parameter{}) {}

Tensor DepthwiseConvolution::operator()(Tensor x, const nn::Horizon& horizon) const {
  if (!causal) return ops::depthwise_conv1d(x, centred.weight, centred.bias);
  const Tensor of_past = horizon.causal_conv1d(x, causal->weight, causal->bias);
  const Tensor of_chunk = ops::chunkwise_conv1d(x, centred.weight, centred.bias, horizon.chunks());
  return ops::residual(of_past, ops::scale_chunk_edges(of_chunk, edges, horizon.chunks()));
}

Convolution::Convolution(const nn::Module& module, const Stack& stack, bool is_causal)
    : in(module / "in_proj", {int64_t{2} * stack.width, stack.width}),
      depthwise(module / "depthwise_conv", stack, is_causal),
      out(module / "out_proj", {stack.width, stack.width}, true, kOutputScale) {}

Tensor Convolution::operator()(Tensor x, const nn::Horizon& horizon, const Ramps& ramps) const {
  const ops::ColumnRange gates{.first = x.width(), .count = x.width()};
  const Ramp chance = usual_balancer_chance(ramps);
  x = ops::balance(in(x),
                   {.least_positive = ramps.through({{0, 0.05}, {8000, 0.025}}),
                    .most_positive = 1,
                    .least_size = 1.5,
                    .most_size = ramps.through({{0, 5}, {8000, 10}}),
                    .chance = chance},
                   gates);
  x = depthwise(ops::glu(x), horizon);
  x = ops::balance(x, {.least_positive = ramps.through({{0, 0.1}, {8000, 0.05}}),
                       .most_positive = 1,
                       .least_size = ramps.through({{0, 0.2}, {20000, 0.5}}),
                       .most_size = 10,
                       .chance = chance});
  return out(ops::swoosh_right(whiten(x, ramps, {.first_limit = 7.5, .last_limit = 15})));
}

Layer::Layer(const nn::Module& module, const Config& config, const Stack& stack)
    : weights_(module / "self_attn_weights", config, stack),
      feed_forward1_(module / "feed_forward1", stack.width, stack.feed_forward * 3 / 4),
      nonlinear_(module / "nonlin_attention", stack.width),
      attention1_(module / "self_attn1", stack, config.value_width),
      convolution1_(module / "conv_module1", stack, config.causal),
      feed_forward2_(module / "feed_forward2", stack.width, stack.feed_forward),
      middle_bypass_(module / "bypass_mid", stack.width),
      attention2_(module / "self_attn2", stack, config.value_width),
      convolution2_(module / "conv_module2", stack, config.causal),
      feed_forward3_(module / "feed_forward3", stack.width, stack.feed_forward * 5 / 4),
      norm_(module / "norm", stack.width),
      bypass_(module / "bypass", stack.width) {}

Tensor Layer::operator()(Tensor input, Tensor positions, const nn::Horizon& horizon,
                         const Ramps& ramps, const Ramp& skip_rate) const {
  // The chances that an utterance skips a branch.
  const Ramp skips = ramps.through({{0, 0.2}, {4000, 0.05}, {16000, 0}});
  const Ramp feed_forward_skips = ramps.through({{0, 0.1}, {4000, 0.01}, {50000, 0}});
  constexpr BranchSize kNonlinearSize{.first_least = 0.004, .least = 0.02, .most = 100};
  constexpr BranchSize kSecondSize{.first_least = 0, .least = 0.1, .most = 2};
  constexpr BranchSize kThirdSize{.first_least = 0, .least = 0.2, .most = 4};
  // Only one use of the attention weights has this penalty, so that it counts once.
  const ops::AttentionOptions score_penalty{
      .penalty_chance = ramps.constant(0.1), .score_limit = 25, .penalty = 1e-4};

  const SharedAttention weights = weights_(input, positions, horizon, ramps);
  Tensor x = ops::residual(input, feed_forward1_(input, ramps));
  // An utterance skips all three attention branches, or none.
  const Tensor attends = ops::draw_skips(*x.graph, skips);
  x = ops::add_masked(x, balance_branch(nonlinear_(x, weights, ramps), ramps, kNonlinearSize),
                      attends);
  x = ops::add_masked(x, attention1_(x, weights, ramps, score_penalty), attends);
  x = add_or_skip(x, convolution1_(x, horizon, ramps), skips);
  x = add_or_skip(x, balance_branch(feed_forward2_(x, ramps), ramps, kSecondSize),
                  feed_forward_skips);
  x = middle_bypass_(input, x, ramps);

  x = ops::add_masked(x, attention2_(x, weights, ramps, {}), attends);
  x = add_or_skip(x, convolution2_(x, horizon, ramps), skips);
  x = add_or_skip(x, balance_branch(feed_forward3_(x, ramps), ramps, kThirdSize),
                  feed_forward_skips);
  x = norm_(balance_sum(x, ramps, /*least_size=*/0.2), ramps);
  x = bypass_(input, x, ramps, ops::draw_skips(*x.graph, skip_rate));
  return whiten(balance_sum(x, ramps, /*least_size=*/0.1), ramps,
                {.first_limit = 4, .last_limit = 12});
}

}  // namespace headroom::zipformer
