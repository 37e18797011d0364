#include "ops/masks/masks.h"

#include "kernels/masks/utterance_mask.h"
#include "ops/nn/chance.h"
#include "ops/nn/pointwise.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Node;

graph::Shape mask_shape(int width) {
  return {graph::Graph::utterances(), width, 1, graph::Element::kWide};
}

kernels::UtteranceMask factors(Context& c, const Tensor& mask) {
  return {c.value(mask).data, mask.width()};
}

class DrawMask final : public graph::Op {
 public:
  explicit DrawMask(Node& node)
      : y_(node.result(mask_shape(node.get<int>("width")))),
        rate_(node.get<Ramp>("rate")),
        rescale_(node.get<bool>("rescale")) {}

  void forward(Context& c) const override {
    c.run(kernels::DrawMask{factors(c, y_), c.rows(y_), c.dropout(now(c, rate_)), rescale_});
  }

 private:
  Tensor y_;
  Ramp rate_;
  bool rescale_;
};

class MaskUpperChannels final : public graph::Op {
 public:
  explicit MaskUpperChannels(Node& node)
      : skips_(node.input("skips")),
        y_(node.result(mask_shape(node.get<int>("width")))),
        unmasked_(node.get<int>("unmasked")) {
    node.require(skips_.shape == mask_shape(2), "it needs two draws");
  }

  void forward(Context& c) const override {
    c.run(kernels::MaskUpperChannels{factors(c, y_), c.rows(y_), unmasked_, c.value(skips_).data});
  }

 private:
  Tensor skips_, y_;
  int unmasked_;
};

class ApplyMask final : public graph::Op {
 public:
  explicit ApplyMask(Node& node)
      : x_(node.input("x")),
        mask_(node.input("mask", {.reads = true})),
        residual_(node.input("residual", {.passes = true})),
        y_(node.result(x_.shape)) {
    node.require((mask_.width() == 1 || mask_.width() == x_.flattened().width()) &&
                     (!residual_ || residual_.shape == x_.shape),
                 "the shapes differ");
  }

  void forward(Context& c) const override {
    apply(c, c.value(x_).data, c.value(residual_).data, c.value(y_).data);
  }
  void backward(Context& c) const override {
    apply(c, c.gradient(y_).data, {}, c.gradient(x_).data);
  }

 private:
  void apply(Context& c, Pointer from, Pointer residual, Pointer to) const {
    c.run(kernels::ApplyMask{c.ragged(x_.axis()), x_.flattened().width(), factors(c, mask_), from,
                             residual, to});
  }

  Tensor x_, mask_, residual_, y_;
};

class OmitForStep final : public graph::Op {
 public:
  explicit OmitForStep(Node& node)
      : x_(node.input("x")), y_(node.result(x_.shape)), chance_(node.get<Ramp>("chance")) {}

  void forward(Context& c) const override { pass(c, c.value(x_).data, c.value(y_).data); }
  void backward(Context& c) const override { pass(c, c.gradient(y_).data, c.gradient(x_).data); }

 private:
  void pass(Context& c, Pointer from, Pointer to) const {
    const int64_t bytes = y_.shape.bytes(c.sizes());
    happens(c, chance_) ? c.device().zero(to, bytes) : c.device().copy(to, from, bytes);
  }

  Tensor x_, y_;
  Ramp chance_;
};

Tensor draw_mask(graph::Graph& graph, const Ramp& rate, int width, bool rescale) {
  if (rate.is_zero()) return {};
  return graph.add<DrawMask>("draw", {{"rate", rate}, {"width", width}, {"rescale", rescale}});
}

}  // namespace

Tensor draw_skips(graph::Graph& graph, const Ramp& rate, int width) {
  return draw_mask(graph, rate, width, false);
}

Tensor draw_dropout(graph::Graph& graph, const Ramp& rate, int width) {
  return draw_mask(graph, rate, width, true);
}

Tensor mask_upper_channels(Tensor skips, int width, int unmasked) {
  if (!skips || unmasked == width) return {};
  return skips.graph->add<MaskUpperChannels>(
      "channel mask", {{"skips", skips}, {"width", width}, {"unmasked", unmasked}});
}

Tensor masked(Tensor x, Tensor mask) {
  if (!mask) return x;
  return x.graph->add<ApplyMask>("mask", {{"x", x}, {"mask", mask}, {"residual", Tensor{}}});
}

Tensor add_masked(Tensor x, Tensor branch, Tensor mask) {
  if (!mask) return residual(x, branch);
  return x.graph->add<ApplyMask>("masked residual",
                                 {{"x", branch}, {"mask", mask}, {"residual", x}});
}

Tensor omit_for_step(Tensor x, const Ramp& chance) {
  return chance.is_zero() ? x
                          : x.graph->add<OmitForStep>("omission", {{"x", x}, {"chance", chance}});
}

}  // namespace headroom::ops
