#include "ops/masks/spec_augment.h"

#include "graph/runtime/context.h"
#include "kernels/nn/copy.h"

namespace headroom::ops {
namespace {

using graph::Tensor;

constexpr auto kSpecAugmentFields = [](kernels::SpecAugmentMasks& masks, auto visit) {
  visit("frequency_masks", masks.frequency_masks);
  visit("frequency_width", masks.frequency_width);
  visit("time_masks", masks.time_masks);
  visit("time_share", masks.time_share);
  visit("fills_with_mean", masks.fills_with_mean);
  visit("time_total_share", masks.time_total_share);
  visit("time_frames", masks.time_frames);
  visit("time_warp", masks.time_warp);
  visit("rect_masks", masks.rect_masks);
  visit("rect_freq", masks.rect_freq);
  visit("rect_time", masks.rect_time);
  visit("probability", masks.probability);
};

class SpecAugment final : public graph::Op {
 public:
  explicit SpecAugment(graph::Node& node)
      : x_(node.input("features")),
        y_(node.result({x_.axis(), x_.width()})),
        masks_(node.arguments.read_fields<kernels::SpecAugmentMasks>(kSpecAugmentFields)) {
    node.require(x_.shape.element == graph::Element::kFloat, "features are floats");
  }

  void measure_workspace(Carver& memory, const graph::Sizes& sizes,
                         graph::Pass /*pass*/) const override {
    take_means(memory, sizes);
  }

  void forward(graph::Context& c) const override {
    // A waveform has one value in a row, which would leave most of a GPU's lanes idle.
    if (masks_.frequency_masks + masks_.time_masks + masks_.rect_masks + masks_.time_warp == 0 &&
        wide(c.type()) == DType::kF32)
      return c.run(kernels::Narrow{
          .from = c.value(x_).data, .to = c.value(y_).data, .count = x_.shape.elements(c.sizes())});
    const kernels::Dropout random = c.dropout(0);
    c.run(kernels::SpecAugment{c.ragged(x_.axis()), x_.width(), c.sizes().views(), masks_,
                               random.utterance_keys, random.site, c.value(x_).data.as<float>(),
                               c.value(y_).data, take_means(c.workspace(), c.sizes())});
  }

 private:
  float* take_means(Carver& memory, const graph::Sizes& sizes) const {
    const int64_t rows = masks_.fills_with_mean ? sizes.utterances() : 0;
    return memory.take(rows * x_.width(), DType::kF32).as<float>();
  }

  Tensor x_, y_;
  kernels::SpecAugmentMasks masks_;
};

}  // namespace

Tensor spec_augment(Tensor features, kernels::SpecAugmentMasks masks) {
  return features.graph->add<SpecAugment>(
      "SpecAugment",
      graph::Arguments{{"features", features}}.with_fields(masks, kSpecAugmentFields));
}

}  // namespace headroom::ops
