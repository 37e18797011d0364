#include "ops/conv/convolution.h"

#include "graph/runtime/context.h"
#include "kernels/conv/conv1d.h"
#include "kernels/conv/conv2d.h"
#include "kernels/conv/conv7x7.h"
#include "kernels/conv/fused_stem.h"
#include "kernels/nn/copy.h"
#include "ops/conv/taps_first.h"
#include "ops/nn/bias.h"
#include "ops/nn/frame_rate.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Node;
using graph::Pass;
using graph::Sizes;
using kernels::kConv2dTaps;

bool is_causal(const Node& node) { return node.kind.starts_with("causal"); }

class Convolution : public graph::Op {
 public:
  Convolution(Node& node, graph::Shape result, graph::Backward backward = {})
      : x_(node.input("x", {.reads = true})),
        weight_(node.parameter("weight")),
        bias_(node.parameter("bias")),
        y_(node.result(result, backward)) {}

  void measure_workspace(Carver& memory, const Sizes& sizes, Pass /*pass*/) const override {
    memory.take(weight_.size, sizes.type());
  }

 protected:
  kernels::Conv2dGeometry geometry(const Context& c, int channels, int lag = 0) const {
    return {c.ragged(x_.axis()), c.ragged(y_.axis()), x_.shape.fold, y_.shape.fold, channels, lag};
  }

  Tensor x_;
  Parameter weight_, bias_;
  Tensor y_;
};

graph::Shape subsampled(const Tensor& x, int stride) { return {every_nth(x, stride), x.width()}; }

class DepthwiseConv1d final : public Convolution {
 public:
  explicit DepthwiseConv1d(Node& node)
      : Convolution(node, subsampled(node.get<Tensor>("x"), node.get<int>("stride"))),
        spacing_{node.get<int>("stride"), node.get<int>("dilation")},
        centre_(is_causal(node) ? taps() - 1 : taps() / 2),
        chunks_(node.kind.starts_with("chunkwise") ? node.get<graph::MaskChoice>("chunks")
                                                   : graph::MaskChoice{}) {
    node.require(weight_.rows == x_.width() && (taps() % 2 == 1 || is_causal(node)),
                 "the weight has the wrong shape");
    node.require(spacing_.stride == 1 || !node.graph->tensors()[x_.id].has_gradient,
                 "with a stride, the input gets no gradient");
  }

  void forward(Context& c) const override {
    c.run(kernels::DepthwiseConv1d{window(c), c.value(x_).data, c.value(y_).data,
                                   taps_first(c, weight_, taps()), c.value(bias_).data, false});
  }

  void backward(Context& c) const override {
    if (c.gradient(x_).data && spacing_.stride == 1) {
      c.run(kernels::DepthwiseConv1d{window(c),
                                     c.gradient(y_).data,
                                     c.gradient(x_).data,
                                     taps_first(c, weight_, taps()),
                                     {},
                                     true});
    }
    if (weight_.frozen()) return add_bias_gradient(c, y_, bias_);
    c.run(kernels::DepthwiseConv1dWeightGradient{window(c), c.value(x_).data, c.gradient(y_).data,
                                                 c.gradient(weight_).data, c.gradient(bias_).data});
  }

 private:
  int taps() const { return weight_.columns(); }
  kernels::Conv1dWindow window(const Context& c) const {
    return {c.ragged(x_.axis()), c.ragged(y_.axis()), x_.width(), taps(),
            spacing_.stride,     spacing_.dilation,   centre_,    c.mask(chunks_).chunk()};
  }

  Spacing spacing_;
  int centre_;
  graph::MaskChoice chunks_;
};

// Time and bins are halved `times` times, and the node's weight gives the channels.
graph::Shape halved(const Node& node, int times) {
  Tensor image = node.get<Tensor>("x");
  for (int i = 0; i < times; ++i) {
    const graph::AffineLength half{
        .base = image.axis(), .offset = is_causal(node) ? 2 : 1, .divisor = 2};
    image.shape = {node.graph->derived_axis(half), node.get<Parameter>("weight").rows,
                   static_cast<int>(half.of(image.shape.fold))};
  }
  return image.shape;
}

class ChannelwiseConv2d final : public Convolution {
 public:
  explicit ChannelwiseConv2d(Node& node)
      : Convolution(node, halved(node, 1), {.reads = node.get<bool>("is_stem")}),
        stem_(node.get<bool>("is_stem")),
        lag_(is_causal(node) ? 1 : 0) {
    node.require(weight_.columns() == kConv2dTaps && (stem_ || weight_.rows == x_.width()),
                 "the weight has the wrong shape");
    node.require(!stem_ || !node.graph->tensors()[x_.id].has_gradient, "features get no gradient");
  }

  void forward(Context& c) const override {
    c.run(kernels::ChannelwiseConv2dForward{geometry(c, y_.width(), lag_), stem_, c.value(x_).data,
                                            c.value(y_).data, c.value(bias_).data,
                                            taps_first(c, weight_, kConv2dTaps)});
  }

  void backward(Context& c) const override {
    const kernels::Conv2dGeometry shape = geometry(c, y_.width(), lag_);
    c.run(kernels::ChannelwiseConv2dWeightGradient{
        shape, stem_, c.value(x_).data, c.gradient(y_).data, c.value(stem_ ? y_ : Tensor{}).data,
        c.gradient(weight_).data, c.gradient(bias_).data});
    if (stem_) return;
    c.run(kernels::DepthwiseConv2dInputGradient{shape, c.gradient(y_).data, c.gradient(x_).data,
                                                taps_first(c, weight_, kConv2dTaps)});
  }

 private:
  bool stem_;
  int lag_;
};

// This is a base class so that it is initialised before Convolution: an op must declare all its
// parameters before its result.
struct StemParameters {
  Parameter stem_weight, stem_bias;
};

class FusedStem final : StemParameters, public Convolution {
 public:
  explicit FusedStem(Node& node)
      : StemParameters{node.parameter("stem_weight"), node.parameter("stem_bias")},
        Convolution(node, halved(node, 2)) {
    node.require(weight_.columns() == kConv2dTaps && stem_weight.size == weight_.size,
                 "a weight has the wrong shape");
    node.require(!node.graph->tensors()[x_.id].has_gradient, "features get no gradient");
  }

  void measure_workspace(Carver& memory, const Sizes& sizes, Pass pass) const override {
    memory.take(stem_weight.size, sizes.type());
    Convolution::measure_workspace(memory, sizes, pass);
  }

  void forward(Context& c) const override {
    c.run(kernels::FusedStemForward{operands(c), c.value(bias_).data, c.value(y_).data});
  }

  void backward(Context& c) const override {
    c.run(kernels::FusedStemBackward{operands(c), c.gradient(y_).data, c.gradient(stem_weight).data,
                                     c.gradient(weight_).data, c.gradient(stem_bias).data,
                                     c.gradient(bias_).data});
  }

 private:
  kernels::FusedStem operands(Context& c) const {
    return {geometry(c, y_.width()), c.value(x_).data, taps_first(c, stem_weight, kConv2dTaps),
            taps_first(c, weight_, kConv2dTaps), c.value(stem_bias).data};
  }
};

class DepthwiseConv7x7 final : public Convolution {
 public:
  explicit DepthwiseConv7x7(Node& node) : Convolution(node, node.get<Tensor>("x").shape) {
    node.require(weight_.rows == x_.width() && weight_.columns() == kTaps,
                 "the weight has the wrong shape");
  }

  void forward(Context& c) const override {
    c.run(kernels::Conv7x7{image(c), c.value(x_).data, c.value(y_).data,
                           taps_first(c, weight_, kTaps), c.value(bias_).data, false});
  }

  void backward(Context& c) const override {
    const Pointer dy = c.gradient(y_).data;
    c.run(kernels::Conv7x7{
        image(c), dy, c.gradient(x_).data, taps_first(c, weight_, kTaps), {}, true});
    c.run(kernels::Conv7x7WeightGradient{image(c), c.value(x_).data, dy, c.gradient(weight_).data});
    add_bias_gradient(c, y_, bias_);
  }

 private:
  static constexpr int kTaps = kernels::kConv7x7Side * kernels::kConv7x7Side;

  kernels::Image image(const Context& c) const {
    return {c.ragged(x_.axis()), x_.shape.fold, x_.width()};
  }
};

class FlattenByChannel final : public graph::Op {
 public:
  explicit FlattenByChannel(Node& node)
      : x_(node.input("x")), y_(node.result(x_.flattened().shape)) {}

  void forward(Context& c) const override {
    c.run(kernels::Transpose{c.value(x_).data, c.value(y_).data, c.rows(y_), x_.shape.fold,
                             x_.width(), false});
  }
  void backward(Context& c) const override {
    c.run(kernels::Transpose{c.gradient(y_).data, c.gradient(x_).data, c.rows(y_), x_.width(),
                             x_.shape.fold, false});
  }

 private:
  Tensor x_, y_;
};

}  // namespace

Tensor depthwise_conv1d(Tensor x, Parameter weight, Parameter bias, Spacing spacing) {
  return x.graph->add<DepthwiseConv1d>("depthwise convolution", {{"x", x},
                                                                 {"weight", weight},
                                                                 {"bias", bias},
                                                                 {"stride", spacing.stride},
                                                                 {"dilation", spacing.dilation}});
}

Tensor causal_conv1d(Tensor x, Parameter weight, Parameter bias) {
  return x.graph->add<DepthwiseConv1d>(
      "causal convolution",
      {{"x", x}, {"weight", weight}, {"bias", bias}, {"stride", 1}, {"dilation", 1}});
}

Tensor chunkwise_conv1d(Tensor x, Parameter weight, Parameter bias,
                        const graph::MaskChoice& chunks) {
  return x.graph->add<DepthwiseConv1d>("chunkwise convolution", {{"x", x},
                                                                 {"weight", weight},
                                                                 {"bias", bias},
                                                                 {"stride", 1},
                                                                 {"dilation", 1},
                                                                 {"chunks", chunks}});
}

Tensor stem_conv2d(Tensor features, Parameter weight, Parameter bias, bool is_causal) {
  return features.graph->add<ChannelwiseConv2d>(
      is_causal ? "causal first convolution" : "first convolution",
      {{"x", as_image(features)}, {"weight", weight}, {"bias", bias}, {"is_stem", true}});
}

Tensor depthwise_conv2d(Tensor image, Parameter weight, Parameter bias, bool is_causal) {
  return image.graph->add<ChannelwiseConv2d>(
      is_causal ? "causal depthwise 3x3 convolution" : "depthwise 3x3 convolution",
      {{"x", image}, {"weight", weight}, {"bias", bias}, {"is_stem", false}});
}

Tensor stem_and_depthwise_conv2d(Tensor features, Parameter stem_weight, Parameter stem_bias,
                                 Parameter weight, Parameter bias) {
  return features.graph->add<FusedStem>("first two convolutions", {{"x", as_image(features)},
                                                                   {"stem_weight", stem_weight},
                                                                   {"stem_bias", stem_bias},
                                                                   {"weight", weight},
                                                                   {"bias", bias}});
}

Tensor depthwise_conv7x7(Tensor image, Parameter weight, Parameter bias) {
  return image.graph->add<DepthwiseConv7x7>("depthwise 7x7 convolution",
                                            {{"x", image}, {"weight", weight}, {"bias", bias}});
}

Tensor flatten_by_channel(Tensor image) {
  return image.graph->add<FlattenByChannel>("flatten", {{"x", image}});
}

}  // namespace headroom::ops
