#include "families/whisper/op_cases.h"

#include "ops/loss/cross_entropy.h"
#include "ops/nn/adapter.h"
#include "ops/nn/frame_rate.h"
#include "ops/nn/linear.h"
#include "ops/search/decoder_search.h"

namespace headroom::whisper {
namespace {

using graph::Tensor;
using ops::Stage;

constexpr int kCasePrompt = 3;

// Label 0 ends a sequence, so some rows are padding. The vocabulary is no multiple of 8.
auto cross_entropy(double smoothing) {
  return [=](Stage& s) {
    return ops::next_token_loss(s.input({s.steps, s.width}),
                                s.parameter({7 * s.width + 1, s.width}), s.history, 0, smoothing);
  };
}

Tensor padding(Stage& s) {
  const Tensor x = s.input({s.frames, s.width}, false);
  return ops::pad_frames(x, s.input({s.frames, s.width, 1, graph::Element::kFloat}, false), 20);
}

// Every other prompt has a gap.
void fill_prompts(const graph::Sizes& /*sizes*/, graph::Axis /*source*/,
                  std::span<int32_t> prompts) {
  for (int i = 0; i < std::ssize(prompts); ++i)
    prompts[i] = i % (2 * kCasePrompt) == 1 ? -1 : i % kCasePrompt + 1;
}

Tensor case_prompts(Stage& s) {
  return s.graph.table(s.graph.derived_axis({.offset = kCasePrompt}), {"prompts", fill_prompts});
}

ops::DecoderSearchResult searched(Stage& s, int beam) {
  const int width = s.width, vocabulary = width + 5, positions = 9;
  const auto affine = [&](int outputs, int inputs) {
    return ops::TransformerDecoder::Affine{{s.parameter({outputs, inputs})},
                                           {s.parameter({outputs})}};
  };
  const auto norm = [&] { return affine(width, 1); };
  const auto square = [&] { return affine(width, width); };
  ops::TransformerDecoder decoder{
      vocabulary,
      positions,
      3,
      8,
      {s.parameter({vocabulary, width})},
      {.copy = ops::copy_of_weight(s.graph, s.parameter({positions, width}))}};
  for (int layer = 0; layer < 2; ++layer) {
    decoder.layers.push_back({norm(),
                              square(),
                              {{s.parameter({width, width})}},
                              square(),
                              square(),
                              norm(),
                              square(),
                              square(),
                              norm(),
                              affine(8, width),
                              affine(width, 8),
                              s.input(width),
                              s.input(width),
                              {layer, 2}});
  }
  decoder.norm = norm();
  return ops::decoder_search(decoder, case_prompts(s),
                             {.beam = beam,
                              .prompt_length = kCasePrompt,
                              .end = 0,
                              .gap = 1,
                              .first_choice = 2,
                              .choices = 3,
                              .suppressed = {1, 5},
                              .suppressed_first = {0},
                              .loop_tokens = 5,
                              .audible = s.frames});
}

auto search(int beam) {
  return [=](Stage& s) { return searched(s, beam).scores; };
}

Tensor filled_gaps(Stage& s) {
  const Tensor gapped = case_prompts(s);
  const Tensor whole = s.graph.table(
      gapped.axis(), {"twos", [](const graph::Sizes&, graph::Axis, std::span<int32_t> ids) {
                        std::ranges::fill(ids, 2);
                      }});
  return ops::embedding(ops::fill_from_prompts(gapped, whole, kCasePrompt),
                        s.parameter({4, s.width}), -1);
}

Tensor merged_weight(Stage& s) {
  const graph::Parameter weight = s.parameter({s.width + 8, s.width});
  return ops::copy_of_weight(s.graph, weight,
                             {s.parameter({4, s.width}), s.parameter({s.width + 8, 4}), 1.5});
}

}  // namespace

std::vector<ops::OpCase> op_cases() {
  return {{"cross_entropy", cross_entropy(0)},
          {"smoothed_cross_entropy", cross_entropy(0.2)},
          {"padding", padding, false},
          {"merged_weight", merged_weight, false},
          {"filled_gaps", filled_gaps},
          {"greedy_decoder_search", search(1), false, true},
          {"decoder_beam_search", search(3), false, true}};
}

}  // namespace headroom::whisper
