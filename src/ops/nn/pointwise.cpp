#include "ops/nn/pointwise.h"

#include "graph/runtime/context.h"
#include "kernels/nn/pointwise.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Node;

// residual + scale * dropout(activation(x + bias)), where a residual goes only with the identity.
// Models ask for one part at a time, and the passes in ops/fusions.cpp put the parts together.
class Pointwise final : public graph::Op {
 public:
  struct Options {
    Activation activation;
    double dropout, scale;
  };

  // ReLU's gradient needs only its result, which the next op keeps in any case.
  explicit Pointwise(Node& node)
      : options_{node.get<Activation>("activation"), node.get<double>("dropout"),
                 node.get<double>("scale")},
        x_(node.input("x", {.reads = reads_input()})),
        residual_(node.input("residual", {.passes = true})),
        bias_(node.parameter("bias")),
        y_(node.result(x_.shape, {.reads = reads_result()})) {
    node.require(!residual_ || residual_.shape == x_.shape, "the two terms differ in shape");
    node.require(!bias_ || bias_.size == x_.flattened().width(), "the bias has the wrong width");
  }

  void forward(Context& c) const override {
    c.run(kernels::PointwiseForward{function(c), c.value(x_).data, c.value(residual_).data,
                                    c.value(y_).data});
  }

  void backward(Context& c) const override {
    if (!c.gradient(x_).data) return;
    const Tensor argument = reads_input() ? x_ : reads_result() ? y_ : Tensor{};
    c.run(kernels::PointwiseBackward{function(c), c.value(argument).data, c.gradient(y_).data,
                                     c.gradient(x_).data,
                                     bias_.frozen() ? Pointer{} : c.gradient(bias_).data});
  }

 private:
  bool reads_result() const { return options_.activation == Activation::kRelu; }
  bool reads_input() const {
    return options_.activation != Activation::kIdentity && !reads_result();
  }

  kernels::Pointwise function(const Context& c) const {
    return {c.ragged(x_.axis()),
            x_.flattened().width(),
            options_.activation,
            c.dropout(options_.dropout),
            static_cast<float>(options_.scale),
            c.value(bias_).data};
  }

  Options options_;
  Tensor x_, residual_;
  graph::Parameter bias_;
  Tensor y_;
};

Tensor add_pointwise(const char* kind, Tensor x, Tensor residual, Pointwise::Options options,
                     graph::Parameter bias = {}) {
  return x.graph->add<Pointwise>(kind, {{"x", x},
                                        {"residual", residual},
                                        {"bias", bias},
                                        {"activation", options.activation},
                                        {"dropout", options.dropout},
                                        {"scale", options.scale}});
}

class Glu final : public graph::Op {
 public:
  explicit Glu(Node& node)
      : x_(node.input("x", {.reads = true})), y_(node.result({x_.axis(), x_.width() / 2})) {
    node.require(x_.width() % 2 == 0 && x_.shape.fold == 1, "the input needs an even width");
  }

  void forward(Context& c) const override {
    c.run(kernels::GluForward{c.value(x_).data, c.value(y_).data, c.rows(y_), y_.width()});
  }

  void backward(Context& c) const override {
    c.run(kernels::GluBackward{c.value(x_).data, c.gradient(y_).data, c.gradient(x_).data,
                               c.rows(y_), y_.width()});
  }

 private:
  Tensor x_, y_;
};

}  // namespace

Tensor activate(Tensor x, Activation activation, graph::Parameter bias) {
  if (activation == Activation::kIdentity && !bias) return x;
  return add_pointwise("activation", x, {}, {activation, 0, 1}, bias);
}

Tensor dropout(Tensor x, double rate, double scale) {
  if (rate == 0 && scale == 1) return x;
  return add_pointwise("dropout", x, {}, {Activation::kIdentity, rate, scale});
}

Tensor residual(Tensor x, Tensor branch) {
  return add_pointwise("residual", branch, x, {Activation::kIdentity, 0, 1});
}

Tensor glu(Tensor x) { return x.graph->add<Glu>("glu", {{"x", x}}); }

}  // namespace headroom::ops
