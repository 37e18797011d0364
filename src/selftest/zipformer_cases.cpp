#include "kernels/conv/context_conv.h"
#include "ops/attention/attention.h"
#include "ops/attention/positions.h"
#include "ops/conv/context_conv.h"
#include "ops/conv/convolution.h"
#include "ops/loss/simple_loss.h"
#include "ops/nn/channels.h"
#include "ops/nn/frame_rate.h"
#include "ops/nn/gradient_modifiers.h"
#include "ops/nn/limited.h"
#include "ops/nn/linear.h"
#include "ops/nn/masks.h"
#include "ops/nn/pointwise.h"
#include "ops/nn/spec_augment.h"
#include "ops/nn/swoosh.h"
#include "ops/search/search.h"
#include "selftest/trial.h"

namespace headroom::selftest {
namespace {

using Build = std::function<Tensor(Stage&)>;
using Noise = ops::SharedAttention::Noise;

constexpr int kHeads = 3;

OpCase bending(const char* name, Build build) {
  return {.name = name, .build = std::move(build), .bends_gradient = true};
}

Tensor spec_augment_with_mean(Stage& s) {
  const Tensor features = s.input({s.frames, s.width, 1, graph::Element::kFloat}, false);
  return ops::spec_augment(features, {2, s.width / 2, 3, 0.3F, true});
}

Tensor spec_augment_with_warp(Stage& s) {
  const Tensor features = s.input({s.frames, s.width, 1, graph::Element::kFloat}, false);
  return ops::spec_augment(features, {.time_masks = 3,
                                      .time_total_share = 0.4F,
                                      .time_frames = 9,
                                      .time_warp = 5,
                                      .rect_masks = 2,
                                      .rect_freq = s.width / 2,
                                      .rect_time = 8,
                                      .probability = 0.9F});
}

Build shared_attention(int used_heads, const Noise& noise) {
  return [=](Stage& s) {
    constexpr int kPositionColumns = 2 * kHeads;
    const Tensor table = ops::compact_positions(s.graph, s.frames, 8, 0.15);
    const Tensor positions =
        noise.penalty > 0 ? s.input({table.axis(), kPositionColumns})  // Exact in any precision.
                          : ops::linear(table, s.parameter({kPositionColumns, table.width()}));
    const ops::SharedAttention weights{s.input(2 * s.width + kPositionColumns), positions, kHeads};
    return weights(s.input(s.width / 2), used_heads, noise);
  };
}

Build bias_norm(const ops::Limits& limits) {
  return [=](Stage& s) {
    const Parameter bias = s.parameter({s.width});
    return ops::bias_norm(s.input(s.width), bias, s.parameter({1}), limits);
  };
}

Build bypass(const ops::Limits& limits) {
  return [=](Stage& s) {
    const Tensor before = s.input(s.width);
    const Tensor after = s.input(s.width);
    const Parameter share = s.parameter({s.width});
    const Tensor mixed = ops::bypass(before, after, share, limits, ops::draw_skips(s.graph, 0.4));
    return ops::residual(before, mixed);
  };
}

Tensor masks(Stage& s) {
  const Tensor x = s.input(s.width);
  const Tensor upper = ops::mask_upper_channels(ops::draw_skips(s.graph, 0.4, 2), s.width, 2);
  const Tensor branch = ops::omit_for_step(ops::masked(s.input(s.width), upper), 1e-9);
  const Tensor sum = ops::add_masked(x, branch, ops::draw_skips(s.graph, 0.3));
  return ops::residual(sum, ops::omit_for_step(x, 1));
}

Tensor swoosh_left(Stage& s) {
  const Tensor x = ops::dropout(s.input(s.width), 0, 8);
  return ops::swoosh_left(x, ops::draw_dropout(s.graph, 0.3, s.width));
}

Tensor frame_rates(Stage& s) {
  constexpr int kFactor = 4;
  const Tensor x = s.input(s.width);
  return ops::upsample(ops::downsample(x, s.parameter({kFactor})), kFactor, s.frames);
}

Tensor widths(Stage& s) {
  const Tensor x = s.input(s.width);
  const Tensor narrow = ops::with_width(x, s.width / 2);
  return ops::with_width(ops::widened_by(narrow, s.input(s.width + 3)), s.width + 8);
}

Tensor gates(Stage& s) {
  const Tensor thirds = s.input(3 * s.width);
  return ops::times_last_third(ops::tanh_gate(thirds), thirds);
}

Tensor conv7x7(Stage& s) {
  const Parameter weight = s.parameter({s.width, 1, 7, 7});
  const Parameter bias = s.parameter({s.width});
  return ops::depthwise_conv7x7(s.input({s.frames, s.width, s.width < 8 ? 9 : 2}), weight, bias);
}

int context_width(const Stage& s) { return round_up(s.width, kernels::kContextGroup); }

Tensor context_conv(Stage& s) {
  const Parameter weight = s.parameter({context_width(s), kernels::kContextGroup, 3});
  return ops::context_conv(s.input({s.steps, context_width(s)}), weight);
}

ops::SimpleLoss simple_loss(Stage& s, bool has_gradient) {
  const Tensor encoder = s.input({s.frames, s.width + 1}, has_gradient);
  return ops::simple_loss(encoder, s.input({s.steps, s.width + 1}, has_gradient), s.history,
                          {Stage::kBlank, 0.25, 2});
}

Tensor pruned_loss(Stage& s) {
  const ops::Windows windows = simple_loss(s, false).windows;
  const Tensor encoder = s.input(s.width);
  const Tensor predictor = s.input({s.steps, s.width});
  const Parameter weight = s.parameter({s.width + 1, s.width});
  return ops::transducer_loss(
      encoder, predictor, s.history, weight, s.parameter({s.width + 1}),
      {.blank = Stage::kBlank, .activation = ops::Activation::kTanh, .windows = windows});
}

Build stateless_search(int max_symbols, int beam) {
  return [=](Stage& s) {
    const ops::TransducerNetworks networks{
        .embedding = s.parameter({s.width + 1, context_width(s)}),
        .projection_weight = s.parameter({s.width, context_width(s)}),
        .projection_bias = s.parameter({s.width}),
        .activation = ops::Activation::kTanh,
        .output_weight = s.parameter({s.width + 1, s.width}),
        .output_bias = s.parameter({s.width + 1}),
        .blank = Stage::kBlank,
        .max_symbols = max_symbols,
        .context_weight = s.parameter({context_width(s), kernels::kContextGroup, 2}),
        .unknown = 1};
    return ops::transducer_search(s.input(s.width), networks, beam).scores;
  };
}

}  // namespace

std::vector<OpCase> zipformer_cases() {
  return {
      {"spec_augment_with_mean", spec_augment_with_mean, false},
      {"spec_augment_with_warp", spec_augment_with_warp, false},
      {"shared_attention", shared_attention(kHeads, {})},
      {"attention_of_one_head", shared_attention(1, {})},
      {"uniform_attention", shared_attention(1, {.uniform_chance = 1})},
      bending("penalized_attention",
              shared_attention(kHeads, {.penalty_chance = 1, .score_limit = 1, .penalty = 0.0625})),
      {"bias_norm", bias_norm({})},
      bending("limited_bias_norm", bias_norm({2, 3, 1})),
      {"bypass", bypass({})},
      bending("limited_bypass", bypass({-0.5, 0.5, 1})),
      {"utterance_masks", masks},
      {"swoosh_left", swoosh_left},
      {"swoosh_right",
       [](Stage& s) {
         return ops::swoosh_right(s.input({s.frames, s.width, 3}));
       }},
      {"frame_rates", frame_rates},
      {"widths", widths},
      {"gates", gates},
      {"conv7x7", conv7x7},
      {"context_conv", context_conv},
      bending("gradient_scale",
              [](Stage& s) { return ops::scale_gradient(s.input(s.width), 0.2); }),
      bending("balancer",
              [](Stage& s) {
                return ops::balance(s.input({s.frames, s.width, 2}),
                                    {0.48, 0.51, 0.45, 0.47, 1, 0.5}, {2, s.width - 3});
              }),
      bending("whitening",
              [](Stage& s) {
                return ops::whiten(s.input(s.width + 5), {1, 1, 0.5, kHeads}, {4, s.width});
              }),
      {"simple_loss", [](Stage& s) { return simple_loss(s, true).losses; }},
      {"pruned_loss", pruned_loss},
      {"stateless_beam_search", stateless_search(2, 2), false, true},
      {"modified_greedy_search", stateless_search(1, 1), false, true},
      {"modified_beam_search", stateless_search(1, 4), false, true},
  };
}

}  // namespace headroom::selftest
