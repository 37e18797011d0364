#include "ops/nn/frame_rate.h"

#include "graph/runtime/context.h"
#include "kernels/nn/copy.h"
#include "kernels/nn/frame_rate.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Node;
using graph::Parameter;
using graph::Sizes;
using graph::Tensor;

kernels::TwoRates rates_of(const Context& c, const Tensor& fast, const Tensor& slow, int factor) {
  return {c.ragged(fast.axis()), c.ragged(slow.axis()), factor, fast.width()};
}

class Downsample final : public graph::Op {
 public:
  explicit Downsample(Node& node)
      : x_(node.input("x", {.reads = true})),
        scores_(node.parameter("scores")),
        y_(node.result({every_nth(x_, factor()), x_.width()})) {}

  void measure_workspace(Carver& memory, const Sizes& sizes, graph::Pass pass) const override {
    if (pass == graph::Pass::kBackward) take_parts(memory, sizes);
  }

  void forward(Context& c) const override {
    c.run(kernels::DownsampleForward{down(c), c.value(y_).data});
  }

  void backward(Context& c) const override {
    const Matrix parts = take_parts(c.workspace(), c.sizes());
    c.run(
        kernels::DownsampleBackward{down(c), c.gradient(y_).data, c.gradient(x_).data, parts.data});
    c.device().run(parts.type, kernels::AddColumnSums{parts.data, c.gradient(scores_).data,
                                                      c.rows(y_), factor(), factor()});
  }

 private:
  int factor() const { return scores_.rows; }
  Matrix take_parts(Carver& memory, const Sizes& sizes) const {
    return memory.take_matrix(y_.shape.rows(sizes), factor(), wide(sizes.type()));
  }
  kernels::Downsample down(Context& c) const {
    return {rates_of(c, x_, y_, factor()), c.value(scores_).data, c.value(x_).data};
  }

  Tensor x_;
  Parameter scores_;
  Tensor y_;
};

class Upsample final : public graph::Op {
 public:
  explicit Upsample(Node& node)
      : x_(node.input("x")),
        y_(node.result({node.get<graph::Axis>("frames"), x_.width()})),
        factor_(node.get<int>("factor")) {}

  void forward(Context& c) const override {
    c.run(
        kernels::UpsampleForward{rates_of(c, y_, x_, factor_), c.value(x_).data, c.value(y_).data});
  }
  void backward(Context& c) const override {
    c.run(kernels::UpsampleBackward{rates_of(c, y_, x_, factor_), c.gradient(y_).data,
                                    c.gradient(x_).data});
  }

 private:
  Tensor x_, y_;
  int factor_;
};

class PadFrames final : public graph::Op {
 public:
  explicit PadFrames(Node& node)
      : x_(node.input("x")),
        fillers_(node.input("fillers")),
        y_(node.result(
            {node.graph->derived_axis({.offset = node.get<int>("length")}), x_.width()})) {
    node.require(fillers_.shape == graph::Shape{x_.axis(), x_.width(), 1, graph::Element::kFloat},
                 "the fillers are not floats in the input's shape");
  }

  void forward(Context& c) const override {
    c.run(kernels::PadFrames{c.ragged(x_.axis()), c.ragged(y_.axis()), y_.width(), c.value(x_).data,
                             c.value(fillers_).data.as<float>(), c.value(y_).data});
  }

 private:
  Tensor x_, fillers_, y_;
};

}  // namespace

graph::Axis every_nth(const Tensor& x, int stride) {
  if (stride == 1) return x.axis();
  return x.graph->derived_axis({.base = x.axis(), .offset = stride - 1, .divisor = stride});
}

Tensor downsample(Tensor x, Parameter scores) {
  return x.graph->add<Downsample>("downsampling", {{"x", x}, {"scores", scores}});
}

Tensor upsample(Tensor x, int factor, graph::Axis frames) {
  return x.graph->add<Upsample>("upsampling", {{"x", x}, {"factor", factor}, {"frames", frames}});
}

Tensor pad_frames(Tensor x, Tensor fillers, int length) {
  return x.graph->add<PadFrames>("padding", {{"x", x}, {"fillers", fillers}, {"length", length}});
}

}  // namespace headroom::ops
