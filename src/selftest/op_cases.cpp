#include <bit>
#include <cstring>

#include "families/all.h"
#include "kernels/conv/context_conv.h"
#include "ops/attention/attention.h"
#include "ops/attention/positions.h"
#include "ops/conv/context_conv.h"
#include "ops/conv/convolution.h"
#include "ops/conv/dense_conv1d.h"
#include "ops/conv/dense_conv2d.h"
#include "ops/loss/consistency_loss.h"
#include "ops/loss/ctc_loss.h"
#include "ops/loss/simple_loss.h"
#include "ops/loss/transducer_loss.h"
#include "ops/masks/layer_drop.h"
#include "ops/masks/spec_augment.h"
#include "ops/nn/filter_bank.h"
#include "ops/nn/gelu.h"
#include "ops/nn/linear.h"
#include "ops/nn/lstm.h"
#include "ops/nn/past_frames.h"
#include "ops/nn/pointwise.h"
#include "ops/search/search.h"
#include "selftest/trial.h"

namespace headroom::selftest {
namespace {

using graph::Element;
using ops::Activation;
using Build = std::function<Tensor(Stage&)>;

constexpr int kBins = 5;

Build activation(Activation kind, double dropout) {
  return [=](Stage& s) { return ops::dropout(ops::activate(s.input(s.width), kind), dropout); };
}

// The input is exact in every type. A rounded one could lie on the other side of ReLU's kink.
Build biased_activation(Activation kind) {
  return [=](Stage& s) {
    const Tensor x = s.input(s.width);
    return ops::dropout(ops::activate(x, kind, s.parameter({s.width})), 0.2);
  };
}

// The passes fuse the bias, the dropout and the sum into one op.
Tensor biased_residual(Stage& s) {
  const Tensor x = s.input(s.width), branch = s.input(s.width);
  const Parameter weight = s.parameter({s.width, s.width});
  return ops::residual(x,
                       ops::dropout(ops::linear(branch, weight, s.parameter({s.width})), 0.2, 0.5));
}

// The second layer adds to the gradient that the first has written.
Build adapted_linear(double dropout) {
  return [=](Stage& s) {
    const Tensor x = s.input(s.width);
    const auto layer = [&] {
      const Parameter weight = s.parameter({s.width + 8, s.width}),
                      bias = s.parameter({s.width + 8});
      return ops::linear(x, weight, bias,
                         {s.parameter({4, s.width}), s.parameter({s.width + 8, 4}), 0.75, dropout});
    };
    const Tensor first = layer();
    return ops::residual(first, layer());
  };
}

Build batch_norm(bool frozen, Activation kind = Activation::kIdentity) {
  return [=](Stage& s) {
    return ops::activate(ops::batch_norm(s.input(s.width), s.batch_norm_state(), frozen), kind);
  };
}

// The passes fuse the sum and the norm. With `keeps_sum`, the sum has a second reader.
Build residual_and_norm(bool keeps_sum) {
  return [=](Stage& s) {
    const Tensor sum = biased_residual(s);
    const Parameter weight = s.parameter({s.width});
    const Tensor normed = ops::layer_norm(sum, weight, s.parameter({s.width}));
    return keeps_sum ? ops::residual(sum, normed) : normed;
  };
}

// The passes fuse all that follows the linear layer, and the gradient of that layer's bias.
Build gated_convolution(int taps, bool has_norm, bool frozen = false) {
  return [=](Stage& s) {
    const Parameter expansion = s.parameter({2 * s.width, s.width}),
                    weight = s.parameter({s.width, 1, taps});
    // Batch statistics would cancel a bias, and leave only rounding errors in its gradient.
    const auto bias = [&](int size) {
      return has_norm && !frozen ? Parameter{} : s.parameter({size});
    };
    const Tensor gated = ops::glu(ops::linear(s.input(s.width), expansion, bias(2 * s.width)));
    const Tensor x = ops::depthwise_conv1d(gated, weight, bias(s.width));
    return has_norm
               ? ops::activate(ops::batch_norm(x, s.batch_norm_state(), frozen), Activation::kSilu)
               : x;
  };
}

void fill_clips(const graph::Sizes& sizes, graph::Axis room, std::span<int32_t> table) {
  for (int i = 0; i < sizes.utterances(); ++i) {
    const kernels::Clip clip{static_cast<int32_t>(sizes.length(room, i)) - 1 - i, 3U * i, 7};
    std::memcpy(&table[i * ops::kClipWidth], &clip, sizeof clip);
  }
}

// Overlapping filters of three bins each, on frames that reach past both ends of the signal.
Build filter_bank(bool as_kaldi, ops::FilterBank::Normalization normalization) {
  return [=](Stage& s) {
    constexpr int kHop = 8;
    ops::FilterBank bank{.framing = {2 * s.width + 7, kHop, -s.width, as_kaldi, true, 0.9F},
                         .fft_size = 2 * s.width + 8,
                         .dither = 0.1F,
                         .starts = {0},
                         .energy_guard = 0.1F,
                         .least_energy = 0.2F,
                         .normalization = normalization,
                         .deviation_guard = 1e-2};
    for (int n = 0; n < bank.framing.window; ++n) bank.window.push_back(RandomKey{}.uniform(n));
    for (int filter = 0; filter < s.width; ++filter) {
      bank.first_bins.push_back(filter + 1);
      bank.weights.insert(bank.weights.end(), {0.25F, 1, 0.5F});
      bank.starts.push_back(3 * (filter + 1));
    }
    const graph::Axis room =
        s.graph.storage_axis(graph::AffineLength{.base = s.frames, .scale = kHop, .offset = kHop});
    const graph::Axis words = s.graph.storage_axis(graph::AffineLength{.offset = ops::kClipWidth});
    const Tensor clips = s.graph.table(words, {"clips", fill_clips, room});
    return ops::filter_bank(s.input({.axis = room, .element = Element::kFloat}, false), clips,
                            s.frames, bank);
  };
}

Build depthwise_conv2d(bool is_causal, int bins) {
  return [=](Stage& s) {
    const Parameter weight = s.parameter({s.width, 1, 3, 3});
    return ops::depthwise_conv2d(s.input({s.frames, s.width, bins}), weight, s.parameter({s.width}),
                                 is_causal);
  };
}

Tensor causal_stem_conv2d(Stage& s) {
  const Parameter weight = s.parameter({s.width, 1, 3, 3});
  return ops::stem_conv2d(s.input({s.frames, kBins + 1}, false), weight, s.parameter({s.width}),
                          true);
}

Tensor causal_conv1d(Stage& s) {
  const Parameter weight = s.parameter({s.width, 1, 4});
  return ops::causal_conv1d(s.input(s.width), weight, s.parameter({s.width}));
}

// The chunk's queries see the cache's keys too.
Tensor attention_with_past(Stage& s) {
  const ops::Past past{s.graph.storage_axis(graph::AffineLength{.offset = 3}), 5};
  const Tensor qkv = s.input({s.frames, 3 * s.width}, false);
  const ops::Heads k{ops::with_past(qkv, past, s.width, 2 * s.width), 3, s.width / 3};
  const Tensor table = ops::relative_positions(s.graph, k.axis(), s.width);
  return ops::attention({qkv, k.count, k.width}, k, k.next(), {}, {.table = table});
}

Tensor causal_conv1d_with_past(Stage& s) {
  const ops::Past past{s.graph.storage_axis(graph::AffineLength{.offset = 9}), 2};
  const Tensor x = ops::with_past(s.input({s.frames, s.width}, false), past, 0, s.width);
  return ops::without_past(ops::causal_conv1d(x, s.parameter({s.width, 1, 3}), {}), past, s.frames);
}

Tensor stem_and_depthwise_conv2d(Stage& s) {
  const Parameter stem_weight = s.parameter({s.width, 1, 3, 3});
  const Parameter stem_bias = s.parameter({s.width});
  const Parameter weight = s.parameter({s.width, 1, 3, 3});
  return ops::stem_and_depthwise_conv2d(s.input({s.frames, kBins + 1}, false), stem_weight,
                                        stem_bias, weight, s.parameter({s.width}));
}

Build dense_conv2d(kernels::Stepping time, kernels::Stepping frequency) {
  return [=](Stage& s) {
    const Parameter weight = s.parameter({s.width / 2, s.width, 3, 3});
    return ops::dense_conv2d(s.input({s.frames, s.width, kBins}), weight,
                             s.parameter({s.width / 2}), time, frequency);
  };
}

Build attention(double dropout, kernels::AttentionMask mask = {}) {
  return [=](Stage& s) {
    const Tensor table = ops::relative_positions(s.graph, s.frames, s.width);
    const Tensor positions = ops::linear(table, s.parameter({s.width, s.width}));
    const Parameter content_bias = s.parameter({3, s.width / 3});
    const Parameter position_bias = s.parameter({3, s.width / 3});
    const auto [q, k, v] = ops::split_heads(s.input(3 * s.width), 3);
    return ops::attention(
        q, k, v, mask,
        {.table = positions, .content_bias = content_bias, .position_bias = position_bias},
        {.dropout = dropout});
  };
}

Build plain_attention(double dropout, kernels::AttentionMask mask = {}) {
  return [=](Stage& s) {
    const auto [q, k, v] = ops::split_heads(s.input(3 * s.width), 3);
    return ops::attention(q, k, v, mask, {}, {.dropout = dropout});
  };
}

// Some utterances have more queries than keys, and some have fewer.
Tensor cross_attention(Stage& s) {
  const ops::Heads q = ops::as_heads(s.input({s.steps, s.width}), 3);
  const ops::Heads k{s.input(2 * s.width), q.count, q.width};
  return ops::attention(q, k, k.next(), {}, {}, {.dropout = 0.1});
}

ops::LstmWeights lstm_weights(Stage& s) {
  return {s.parameter({4 * s.width, s.width}), s.parameter({4 * s.width, s.width}),
          s.parameter({4 * s.width}), s.parameter({4 * s.width})};
}

// The labels are few, so that they repeat; the other outputs are never right.
int outputs(const Stage& s) { return s.width + 1; }

Build transducer(const ops::TransducerOptions& options) {
  return [=](Stage& s) {
    ops::TransducerOptions with_blank = options;
    with_blank.blank = Stage::kBlank;
    const int64_t logits = outputs(s) + std::ssize(options.durations);
    const Tensor encoder = s.input(s.width);
    const Parameter weight = s.parameter({logits, s.width});
    return ops::transducer_loss(encoder, s.input({s.steps, s.width}), s.history, weight,
                                s.parameter({logits}), with_blank);
  };
}

Tensor consistency_loss(Stage& s) {
  s.graph.set_views(2);
  return ops::consistency_loss(s.input(outputs(s)));
}

Build ctc_search(int beam) {
  return [=](Stage& s) { return ops::ctc_search(s.input(outputs(s)), Stage::kBlank, beam).scores; };
}

Build transducer_search(const std::vector<int>& durations, int beam, int chunk_frames = 0) {
  return [=](Stage& s) {
    const int64_t logits = outputs(s) + std::ssize(durations);
    const ops::TransducerNetworks networks{s.parameter({outputs(s), s.width}),
                                           {lstm_weights(s)},
                                           s.parameter({s.width, s.width}),
                                           s.parameter({s.width}),
                                           Activation::kRelu,
                                           s.parameter({logits, s.width}),
                                           s.parameter({logits}),
                                           Stage::kBlank,
                                           durations,
                                           1};
    return ops::transducer_search(s.input(s.width), networks, beam, {}, chunk_frames).scores;
  };
}

Build strided_conv1d(bool from_waveform, int taps, int stride, bool is_centered = false) {
  return [=](Stage& s) {
    const int inputs = from_waveform ? 1 : s.width;
    return ops::dense_conv1d(s.input(inputs), {.weight = s.parameter({s.width + 8, inputs, taps}),
                                               .bias = s.parameter({s.width + 8}),
                                               .stride = stride,
                                               .is_centered = is_centered});
  };
}

Tensor position_conv1d(Stage& s) {
  return ops::dense_conv1d(s.input(s.width), {.weight = s.parameter({s.width, s.width / 3, 8}),
                                              .bias = s.parameter({s.width}),
                                              .gain = s.parameter({1, 1, 8}),
                                              .groups = 3,
                                              .is_centered = true});
}

// The passes fuse these in three ways.
Tensor gelu_after_linear_and_layer_norm(Stage& s) {
  const auto project = [&](Tensor x) {
    const graph::Parameter weight = s.parameter({s.width, s.width});
    return ops::linear(x, weight, s.parameter({s.width}));
  };
  const Tensor x = ops::gelu(project(ops::dropout(ops::gelu(project(s.input(s.width))), 0.1)));
  const graph::Parameter gain = s.parameter({s.width});
  return ops::gelu(ops::layer_norm(x, gain, s.parameter({s.width})));
}

Build layer_drop(double rate) {
  return [=](Stage& s) {
    const Tensor x = s.input(s.width);
    return ops::layer_drop(x, ops::gelu(x), rate);
  };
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

std::vector<OpCase> make_cases() {
  std::vector<OpCase> cases = {
      {"linear",
       [](Stage& s) {
         const Parameter weight = s.parameter({s.width + 8, s.width});
         return ops::linear(s.input(s.width), weight, s.parameter({s.width + 8}));
       }},
      {"shared_input",
       [](Stage& s) {
         const Tensor x = s.input(s.width);
         const Parameter scale = s.parameter({s.width});
         const Tensor normed = ops::layer_norm(x, scale, s.parameter({s.width}));
         const Tensor mixed =
             ops::residual(normed, ops::linear(x, s.parameter({s.width, s.width})));
         const Tensor branch = ops::residual(mixed, ops::activate(x, Activation::kTanh));
         return ops::residual(x, ops::dropout(branch, 0.2, 0.5));
       }},
      {"adapted_linear", adapted_linear(0)},
      {"adapted_linear_with_dropout", adapted_linear(0.25)},
      {"embedding",
       [](Stage& s) {
         return ops::embedding(s.history, s.parameter({6, s.width}), 5);
       }},
      {"relu", activation(Activation::kRelu, 0.3)},
      {"silu", activation(Activation::kSilu, 0.1)},
      {"tanh", activation(Activation::kTanh, 0)},
      {"biased_relu", biased_activation(Activation::kRelu)},
      {"biased_silu", biased_activation(Activation::kSilu)},
      {"biased_tanh", biased_activation(Activation::kTanh)},
      {"biased_residual", biased_residual},
      {"dropout", [](Stage& s) { return ops::dropout(s.input(s.width), 0.5, 3); }},
      {"glu", [](Stage& s) { return ops::glu(s.input(2 * s.width)); }},
      {"layer_norm",
       [](Stage& s) {
         const Parameter weight = s.parameter({s.width});
         return ops::layer_norm(s.input(s.width), weight, s.parameter({s.width}));
       }},
      {"residual_and_norm", residual_and_norm(true)},
      {"norm_of_residual", residual_and_norm(false)},
      {"batch_norm", batch_norm(false)},
      {"frozen_batch_norm", batch_norm(true)},
      {"batch_norm_with_silu", batch_norm(false, Activation::kSilu)},
      {"depthwise_conv1d",
       [](Stage& s) {
         const Parameter weight = s.parameter({s.width, 1, 9});
         return ops::depthwise_conv1d(s.input(s.width), weight, s.parameter({s.width}));
       }},
      {"dilated_conv1d",
       [](Stage& s) {
         return ops::depthwise_conv1d(s.input(s.width), s.parameter({s.width, 1, 5}), {},
                                      {.dilation = 2});
       }},
      {"strided_depthwise_conv1d",
       [](Stage& s) {
         return ops::depthwise_conv1d(s.input({s.frames, s.width}, false),
                                      s.parameter({s.width, 1, 5}), {}, {.stride = 2});
       }},
      {"gated_convolution", gated_convolution(15, false)},
      {"gated_convolution_and_norm", gated_convolution(9, true)},
      {"gated_convolution_and_frozen_norm", gated_convolution(5, true, true)},
      {"stem_conv2d",
       [](Stage& s) {
         const Parameter weight = s.parameter({s.width, 1, 3, 3});
         return ops::stem_conv2d(s.input({s.frames, kBins + 1}, false), weight,
                                 s.parameter({s.width}));
       }},
      {"depthwise_conv2d", depthwise_conv2d(false, kBins)},
      {"causal_stem_conv2d", causal_stem_conv2d},
      {"causal_depthwise_conv2d", depthwise_conv2d(true, kBins + 1)},
      {"causal_dense_conv2d", dense_conv2d({2, 2, 1}, {2, 2, 1})},
      {"causal_conv1d", causal_conv1d},
      {"causal_conv1d_with_past", causal_conv1d_with_past, false},
      {"attention_with_past", attention_with_past, false},
      {"stem_and_depthwise_conv2d", stem_and_depthwise_conv2d},
      {"dense_conv2d", dense_conv2d({2, 1}, {2, 1})},
      {"unpadded_conv2d", dense_conv2d({2, 0}, {2, 0})},
      {"conv2d_of_stride_1", dense_conv2d({1, 0}, {1, 1})},
      {"flatten",
       [](Stage& s) {
         return ops::flatten_by_channel(s.input({s.frames, s.width, kBins}));
       }},
      {"attention", attention(0)},
      {"attention_with_dropout", attention(0.25)},
      {"banded_attention", attention(0, {2, 1})},
      {"causal_attention", attention(0, {-1, 0})},
      {"chunked_attention", attention(0, {3, 2, true})},
      {"local_attention", attention(0, {2, 2, false, 1})},
      {"local_attention_with_dropout", attention(0.25, {1, 1, false, 5})},
      {"lstm",
       [](Stage& s) {
         return ops::lstm(s.input({s.steps, s.width}), lstm_weights(s));
       }},
      {"log_mel", filter_bank(false, ops::FilterBank::Normalization::kPerFeature), false},
      {"fbank", filter_bank(true, ops::FilterBank::Normalization::kAllFeatures), false},
      {"spec_augment",
       [](Stage& s) {
         return ops::spec_augment(s.input({s.frames, s.width, 1, Element::kFloat}, false),
                                  {2, s.width / 2, 3, 0.3F});
       },
       false},
      {"ctc_loss",
       [](Stage& s) { return ops::ctc_loss(s.input(outputs(s)), s.history, Stage::kBlank); }},
      {.name = "consistency_loss", .build = consistency_loss, .bends_gradient = true},
      {"rnnt_loss", transducer({.dropout = 0.2})},
      {"tdt_loss",
       transducer({.durations = {0, 1, 2, 4}, .activation = Activation::kTanh, .sigma = 0.05})},
      {"tdt_loss_as_rnnt", transducer({.durations = {0, 1, 2}, .omega = 1})},
      {"tdt_loss_partly_as_rnnt", transducer({.durations = {0, 1, 2}, .omega = 0.5})},
      {"greedy_ctc_search", ctc_search(1), false},
      {"ctc_beam_search", ctc_search(4), false},
      {"best_tokens",
       [](Stage& s) { return ops::best_tokens(s.input(outputs(s)), Stage::kBlank, 3); }, false},
      {"greedy_tdt_search", transducer_search({0, 1, 2, 4}, 1), false, true},
      {"streamed_tdt_search", transducer_search({0, 1, 2, 4}, 1, 1), false, true},
      {"rnnt_beam_search", transducer_search({}, 2), false, true},
      {"tdt_beam_search", transducer_search({0, 1, 3}, 3), false, true},
      {"gelu",
       [](Stage& s) { return ops::dropout(ops::gelu(ops::dropout(s.input(s.width), 0, 4)), 0.1); }},
      {"gelu_after_linear_and_layer_norm", gelu_after_linear_and_layer_norm},
      {"instance_norm",
       [](Stage& s) {
         const Parameter weight = s.parameter({s.width});
         return ops::instance_norm(s.input(s.width), weight, s.parameter({s.width}));
       }},
      {"waveform_conv1d", strided_conv1d(true, 10, 5)},
      {"strided_conv1d", strided_conv1d(false, 3, 2)},
      {"centered_conv1d", strided_conv1d(false, 3, 2, true)},
      {"position_conv1d", position_conv1d},
      {"plain_attention", plain_attention(0)},
      {"plain_attention_with_dropout", plain_attention(0.25)},
      {"plain_causal_attention", plain_attention(0, {-1, 0})},
      {"cross_attention", cross_attention},
      {"kept_layer", layer_drop(1e-9)},
      {"dropped_layer", layer_drop(1)},
      {"spec_augment_with_mean", spec_augment_with_mean, false},
      {"spec_augment_with_warp", spec_augment_with_warp, false},
      {"context_conv", context_conv},
      {"simple_loss", [](Stage& s) { return simple_loss(s, true).losses; }},
      {"pruned_loss", pruned_loss},
      {"stateless_beam_search", stateless_search(2, 2), false, true},
      {"modified_greedy_search", stateless_search(1, 1), false, true},
      {"modified_beam_search", stateless_search(1, 4), false, true},
  };
  for (const families::Entry& entry : families::all())
    std::ranges::copy(entry.family->op_cases(), std::back_inserter(cases));
  return cases;
}

}  // namespace

const std::vector<OpCase>& op_cases() {
  static const std::vector<OpCase> cases = make_cases();
  return cases;
}

}  // namespace headroom::selftest
