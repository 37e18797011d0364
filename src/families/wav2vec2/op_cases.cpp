#include "families/wav2vec2/op_cases.h"

#include <bit>

#include "ops/loss/contrastive_loss.h"
#include "ops/masks/span_mask.h"
#include "ops/nn/pointwise.h"
#include "ops/nn/quantizer.h"

namespace headroom::wav2vec2 {
namespace {

using graph::Tensor;
using ops::Stage;

void fill_temperatures(const graph::Sizes& /*sizes*/, graph::Axis /*source*/,
                       std::span<int32_t> bits) {
  std::ranges::fill(bits, std::bit_cast<int32_t>(0.7F));
}

Tensor time_spans(Stage& s) { return ops::draw_time_spans(s.graph, s.frames, {0.6F, 3, 2}); }

Tensor span_mask(Stage& s) {
  const Tensor frames = time_spans(s);
  const Tensor channels = ops::draw_channel_spans(s.graph, s.width, {0.4F, 2, 0});
  return ops::mask_spans(s.input(s.width), frames, channels, s.parameter({s.width}));
}

// The one-hot form uses the softmax's gradient (straight-through), so finite differences cannot
// check it.
auto quantizer(bool one_hot) {
  return [=](Stage& s) {
    const Tensor temperatures =
        s.graph.table(graph::Graph::utterances(), {"temperatures", fill_temperatures});
    const Tensor scores =
        one_hot ? s.input(2 * s.width) : ops::add_gumbel_noise(s.input(2 * s.width));
    const Tensor codes = one_hot ? ops::choose_codes(scores, 2) : Tensor{};
    return ops::mix_code_vectors(ops::code_weights(scores, 2, temperatures, codes), 2,
                                 s.parameter({2 * s.width, 8}));
  };
}

// There are few codes, so that some negatives have the same codes as the frame's own target.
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

}  // namespace

std::vector<ops::OpCase> op_cases() {
  return {{"span_mask", span_mask},
          {"soft_quantizer", quantizer(false)},
          {"one_hot_quantizer", quantizer(true), false},
          {"contrastive_loss", contrastive_loss},
          {"diversity_loss", diversity_loss},
          {"mean_square", [](Stage& s) { return ops::mean_square(s.input(s.width)); }}};
}

}  // namespace headroom::wav2vec2
