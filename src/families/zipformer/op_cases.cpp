#include "families/zipformer/op_cases.h"
#include "families/zipformer/shared_attention.h"
#include "ops/attention/positions.h"
#include "ops/conv/chunk_edges.h"
#include "ops/conv/convolution.h"
#include "ops/masks/masks.h"
#include "ops/nn/channels.h"
#include "ops/nn/frame_rate.h"
#include "ops/nn/gradient_modifiers.h"
#include "ops/nn/limited.h"
#include "ops/nn/linear.h"
#include "ops/nn/pointwise.h"
#include "ops/nn/swoosh.h"

namespace headroom::zipformer {
namespace {

using graph::Parameter;
using ops::OpCase;
using ops::Stage;
using Build = std::function<Tensor(Stage&)>;

constexpr int kHeads = 3;

OpCase bending(const char* name, Build build) {
  return {.name = name, .build = std::move(build), .bends_gradient = true};
}

Build shared_attention(int used_heads, const ops::AttentionOptions& noise) {
  return [=](Stage& s) {
    constexpr int kPositionColumns = 2 * kHeads;
    const Tensor table = ops::compact_positions(s.graph, s.frames, 8, 0.15);
    const Tensor positions =
        noise.penalty > 0 ? s.input({table.axis(), kPositionColumns})  // Exact in any precision.
                          : ops::linear(table, s.parameter({kPositionColumns, table.width()}));
    const SharedAttention weights{
        s.input(2 * s.width + kPositionColumns), positions, kHeads, {s.graph, {}, nullptr}};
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

std::function<Tensor(Stage&)> chunkwise_conv1d(kernels::AttentionMask chunks) {
  return [=](Stage& s) {
    const Parameter weight = s.parameter({s.width, 1, 5}), bias = s.parameter({s.width});
    const Parameter edges = s.parameter({2, s.width, 5});
    return ops::scale_chunk_edges(ops::chunkwise_conv1d(s.input(s.width), weight, bias, chunks),
                                  edges, chunks);
  };
}

Tensor conv7x7(Stage& s) {
  const Parameter weight = s.parameter({s.width, 1, 7, 7});
  const Parameter bias = s.parameter({s.width});
  return ops::depthwise_conv7x7(s.input({s.frames, s.width, s.width < 8 ? 13 : 2}), weight, bias);
}

}  // namespace

std::vector<OpCase> op_cases() {
  return {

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
      {"chunkwise_conv1d", chunkwise_conv1d({6, 2, true})},
      {"conv1d_of_long_chunks", chunkwise_conv1d({-1, 7, true})},
      {"conv1d_of_one_chunk", chunkwise_conv1d({})},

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

  };
}

}  // namespace headroom::zipformer
