#include <bit>
#include <cstring>

#include "ops/attention/attention.h"
#include "ops/attention/positions.h"
#include "ops/conv/convolution.h"
#include "ops/conv/dense_conv1d.h"
#include "ops/conv/dense_conv2d.h"
#include "ops/loss/consistency_loss.h"
#include "ops/loss/contrastive_loss.h"
#include "ops/loss/ctc_loss.h"
#include "ops/loss/transducer_loss.h"
#include "ops/nn/filter_bank.h"
#include "ops/nn/gelu.h"
#include "ops/nn/layer_drop.h"
#include "ops/nn/linear.h"
#include "ops/nn/lstm.h"
#include "ops/nn/pointwise.h"
#include "ops/nn/quantizer.h"
#include "ops/nn/span_mask.h"
#include "ops/nn/spec_augment.h"
#include "ops/search/search.h"
#include "selftest/trial.h"

namespace headroom::selftest {
namespace {

using graph::Element;
using ops::Activation;
using Build = std::function<Tensor(Stage&)>;

constexpr int kBins = 5;

Build activation(Activation kind, double dropout) {
  return [=](Stage& s) { return ops::activate(s.input(s.width), kind, dropout); };
}

Build biased_activation(Activation kind) {
  return [=](Stage& s) {
    const Tensor x = s.input(s.width);
    return ops::activate({x, s.parameter({s.width})}, kind, 0.2);
  };
}

Tensor biased_residual(Stage& s) {
  const Tensor x = s.input(s.width);
  const Tensor branch = s.input(s.width);
  return ops::residual(x, {branch, s.parameter({s.width})}, 0.2, 0.5);
}

Build batch_norm(bool frozen, Activation kind = Activation::kIdentity) {
  return [=](Stage& s) {
    return ops::batch_norm(s.input(s.width), s.batch_norm_state(), frozen, kind);
  };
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
        s.graph.storage_axis([frames = s.frames](const graph::Sizes& sizes, int i) {
          return (sizes.length(frames, i) + 1) * kHop;
        });
    const graph::Axis words =
        s.graph.storage_axis([](const graph::Sizes&, int) { return ops::kClipWidth; });
    const Tensor clips = s.graph.table(words, [room](const graph::Sizes& sizes,
                                                     std::span<int32_t> table) {
      for (int i = 0; i < sizes.utterances(); ++i) {
        const kernels::Clip clip{static_cast<int32_t>(sizes.length(room, i)) - 1 - i, 3U * i, 7};
        std::memcpy(&table[i * ops::kClipWidth], &clip, sizeof clip);
      }
    });
    return ops::filter_bank(s.input({.axis = room, .element = Element::kFloat}, false), clips,
                            s.frames, bank);
  };
}

Tensor depthwise_conv2d(Stage& s) {
  const Parameter weight = s.parameter({s.width, 1, 3, 3});
  return ops::depthwise_conv2d(s.input({s.frames, s.width, kBins}), weight, s.parameter({s.width}));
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

Build attention(double dropout, kernels::AttentionMask context = {}) {
  return [=](Stage& s) {
    const Tensor table = ops::relative_positions(s.graph, s.frames, s.width);
    const Tensor positions = ops::linear(table, s.parameter({s.width, s.width}));
    const Parameter content_bias = s.parameter({3, s.width / 3});
    return ops::relative_attention(s.input(3 * s.width), positions, content_bias,
                                   s.parameter({3, s.width / 3}), dropout, context);
  };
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

Build transducer_search(const std::vector<int>& durations, int beam) {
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
    return ops::transducer_search(s.input(s.width), networks, beam).scores;
  };
}

Build strided_conv1d(bool from_waveform, int taps, int stride) {
  return [=](Stage& s) {
    const int inputs = from_waveform ? 1 : s.width;
    return ops::dense_conv1d(s.input(inputs), {.weight = s.parameter({s.width + 8, inputs, taps}),
                                               .bias = s.parameter({s.width + 8}),
                                               .stride = stride});
  };
}

Tensor position_conv1d(Stage& s) {
  return ops::dense_conv1d(s.input(s.width), {.weight = s.parameter({s.width, s.width / 3, 8}),
                                              .bias = s.parameter({s.width}),
                                              .gain = s.parameter({1, 1, 8}),
                                              .groups = 3,
                                              .keeps_length = true});
}

Build layer_drop(double rate) {
  return [=](Stage& s) {
    const Tensor x = s.input(s.width);
    return ops::layer_drop(x, ops::gelu(x), rate);
  };
}

Tensor time_spans(Stage& s) { return ops::draw_time_spans(s.graph, s.frames, {0.6F, 3, 2}); }

Tensor span_mask(Stage& s) {
  const Tensor frames = time_spans(s);
  const Tensor channels = ops::draw_channel_spans(s.graph, s.width, {0.4F, 2, 0});
  return ops::mask_spans(s.input(s.width), frames, channels, s.parameter({s.width}));
}

// The one-hot form has the soft one's gradient, which is not its own.
Build quantizer(bool one_hot) {
  return [=](Stage& s) {
    const Tensor temperatures =
        s.graph.table(graph::Graph::utterances(), [](const graph::Sizes&, std::span<int32_t> bits) {
          std::fill(bits.begin(), bits.end(), std::bit_cast<int32_t>(0.7F));
        });
    const Tensor scores =
        one_hot ? s.input(2 * s.width) : ops::add_gumbel_noise(s.input(2 * s.width));
    const Tensor codes = one_hot ? ops::choose_codes(scores, 2) : Tensor{};
    return ops::mix_code_vectors(ops::code_weights(scores, 2, temperatures, codes), 2,
                                 s.parameter({2 * s.width, 8}));
  };
}

// There are few codes, so that some negatives have the frame's own.
Tensor contrastive_loss(Stage& s) {
  const Tensor mask = time_spans(s);
  return ops::contrastive_loss({.predictions = s.input(s.width),
                                .targets = s.input(s.width),
                                .mask = mask,
                                .negatives = ops::draw_negatives(mask, s.width / 6 + 3),
                                .codes = ops::choose_codes(s.input({s.frames, 4}, false), 2),
                                .temperature = 0.25})
      .losses;
}

Tensor diversity_loss(Stage& s) {
  const Tensor mask = time_spans(s);
  const Tensor scores = ops::dropout(s.input(2 * s.width), 0, 4);
  return ops::times_masked_frames(ops::unused_code_share(scores, 2, mask), mask);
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
         return ops::residual(x, ops::residual(mixed, ops::activate(x, Activation::kTanh)), 0.2,
                              0.5);
       }},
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
      {"stem_conv2d",
       [](Stage& s) {
         const Parameter weight = s.parameter({s.width, 1, 3, 3});
         return ops::stem_conv2d(s.input({s.frames, kBins + 1}, false), weight,
                                 s.parameter({s.width}));
       }},
      {"depthwise_conv2d", depthwise_conv2d},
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
      {"greedy_tdt_search", transducer_search({0, 1, 2, 4}, 1), false, true},
      {"rnnt_beam_search", transducer_search({}, 2), false, true},
      {"tdt_beam_search", transducer_search({0, 1, 3}, 3), false, true},
      {"gelu", [](Stage& s) { return ops::gelu(ops::dropout(s.input(s.width), 0, 4), 0.1); }},
      {"instance_norm",
       [](Stage& s) {
         const Parameter weight = s.parameter({s.width});
         return ops::instance_norm(s.input(s.width), weight, s.parameter({s.width}));
       }},
      {"waveform_conv1d", strided_conv1d(true, 10, 5)},
      {"strided_conv1d", strided_conv1d(false, 3, 2)},
      {"position_conv1d", position_conv1d},
      {"plain_attention", [](Stage& s) { return ops::attention(s.input(3 * s.width), 3, 0); }},
      {"plain_attention_with_dropout",
       [](Stage& s) { return ops::attention(s.input(3 * s.width), 3, 0.25); }},
      {"plain_causal_attention",
       [](Stage& s) {
         return ops::attention(s.input(3 * s.width), 3, 0, {-1, 0});
       }},
      {"span_mask", span_mask},
      {"kept_layer", layer_drop(1e-9)},
      {"dropped_layer", layer_drop(1)},
      {"soft_quantizer", quantizer(false)},
      {"one_hot_quantizer", quantizer(true), false},
      {"contrastive_loss", contrastive_loss},
      {"diversity_loss", diversity_loss},
      {"mean_square", [](Stage& s) { return ops::mean_square(s.input(s.width)); }},
  };
  for (OpCase& each : zipformer_cases()) cases.push_back(std::move(each));
  return cases;
}

}  // namespace

const std::vector<OpCase>& op_cases() {
  static const std::vector<OpCase> cases = make_cases();
  return cases;
}

}  // namespace headroom::selftest
