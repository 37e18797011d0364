#include "ops/nn/spec_augment.h"

#include "graph/runtime/context.h"

namespace headroom::ops {
namespace {

using graph::Tensor;

class SpecAugment final : public graph::Op {
 public:
  SpecAugment(graph::Node& node, Tensor features, kernels::SpecAugmentMasks masks)
      : x_(node.input(features)),
        y_(node.result({features.axis(), features.width()})),
        masks_(masks) {
    node.require(features.shape.element == graph::Element::kFloat, "features are floats");
  }

  void measure_workspace(Carver& memory, const graph::Sizes& sizes,
                         graph::Pass /*pass*/) const override {
    take_means(memory, sizes);
  }

  void forward(graph::Context& c) const override {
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
  return features.graph->add<SpecAugment>("SpecAugment", features, masks);
}

}  // namespace headroom::ops
