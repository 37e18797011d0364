#include "ops/nn/pointwise.h"

#include "graph/runtime/context.h"
#include "kernels/nn/pointwise.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Node;

// residual + scale * dropout(activation(x)), where a residual goes only with the identity.
class Pointwise final : public graph::Op {
 public:
  struct Options {
    Activation activation;
    double dropout, scale;
  };

  // ReLU's gradient needs only its result, which the next op keeps in any case.
  Pointwise(Node& node, const Biased& x, Tensor residual, Options options)
      : options_(options),
        x_(node.input(x.x, {.reads = reads_input()})),
        residual_(node.input(residual, {.passes = true})),
        bias_(node.use(x.bias)),
        y_(node.result(x_.shape, {.reads = reads_result()})) {
    node.require(!residual || residual.shape == x_.shape, "the two terms differ in shape");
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

class Glu final : public graph::Op {
 public:
  Glu(Node& node, Tensor x)
      : x_(node.input(x, {.reads = true})), y_(node.result({x.axis(), x.width() / 2})) {
    node.require(x.width() % 2 == 0 && x.shape.fold == 1, "the input needs an even width");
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

Tensor activate(const Biased& x, Activation activation, double dropout) {
  return x.x.graph->add<Pointwise>("activation", x, Tensor{},
                                   Pointwise::Options{activation, dropout, 1});
}

Tensor dropout(Tensor x, double rate, double scale) {
  if (rate == 0 && scale == 1) return x;
  return x.graph->add<Pointwise>("dropout", x, Tensor{},
                                 Pointwise::Options{Activation::kIdentity, rate, scale});
}

Tensor residual(Tensor x, const Biased& branch, double dropout, double scale) {
  return x.graph->add<Pointwise>("residual", branch, x,
                                 Pointwise::Options{Activation::kIdentity, dropout, scale});
}

Tensor glu(Tensor x) { return x.graph->add<Glu>("glu", x); }

}  // namespace headroom::ops
