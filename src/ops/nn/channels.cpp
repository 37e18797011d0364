#include "ops/nn/channels.h"

#include <algorithm>

#include "kernels/nn/columns.h"
#include "ops/nn/grouping.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Node;

// The first channels are those of `low`, and the rest those of `high` or zeros.
class Splice final : public graph::Op {
 public:
  explicit Splice(Node& node)
      : low_(node.input("low")),
        high_(node.input("high")),
        y_(node.result({low_.axis(), node.get<int>("width")})),
        split_(std::min(low_.width(), y_.width())) {
    node.require(low_.shape.fold == 1 && (!high_ || high_.shape == y_.shape), "the shapes differ");
  }

  void forward(Context& c) const override {
    const Matrix y = c.value(y_);
    if (!high_ && split_ < y_.width()) c.device().zero(y.data, y_.shape.bytes(c.sizes()));
    copy(c, c.value(low_), y, 0, split_);
    if (high_) copy(c, c.value(high_), y, split_, y_.width());
  }

  void backward(Context& c) const override {
    const auto pass = [&](const Tensor& x, int first, int end) {
      if (end - first < x.width()) c.device().zero(c.gradient(x).data, x.shape.bytes(c.sizes()));
      copy(c, c.gradient(y_), c.gradient(x), first, end);
    };
    pass(low_, 0, split_);
    if (high_) pass(high_, split_, y_.width());
  }

 private:
  void copy(Context& c, const Matrix& from, const Matrix& to, int first, int end) const {
    c.run(kernels::CopyColumns{columns_of(from, first, end - first),
                               columns_of(to, first, end - first), c.rows(y_)});
  }

  Tensor low_, high_, y_;
  int split_;
};

// Without `x`, the values are the middle third, and the gates the first.
class Gate final : public graph::Op {
 public:
  explicit Gate(Node& node)
      : x_(node.input("x", {.reads = true, .accumulates = true})),
        thirds_(node.input("thirds", {.reads = true, .accumulates = true})),
        y_(node.result({thirds_.axis(), thirds_.width() / 3})) {
    node.require(thirds_.width() % 3 == 0 && (!x_ || x_.shape == y_.shape), "the shapes differ");
  }

  void forward(Context& c) const override {
    c.run(kernels::GateForward{gate(c), c.value(y_).data});
  }

  void backward(Context& c) const override {
    for (const Tensor& input : {x_, thirds_}) {
      if (input && !c.accumulates(input))
        c.device().zero(c.gradient(input).data, input.shape.bytes(c.sizes()));
    }
    c.run(kernels::GateBackward{gate(c), c.gradient(y_).data,
                                values(c.gradient(x_), c.gradient(thirds_)),
                                gates(c.gradient(thirds_))});
  }

 private:
  kernels::Columns third(const Matrix& m, int index) const {
    return columns_of(m, index * y_.width(), y_.width());
  }
  kernels::Columns values(const Matrix& x, const Matrix& thirds) const {
    return x_ ? third(x, 0) : third(thirds, 1);
  }
  kernels::Columns gates(const Matrix& thirds) const { return third(thirds, x_ ? 2 : 0); }
  kernels::Gate gate(Context& c) const {
    return {values(c.value(x_), c.value(thirds_)), gates(c.value(thirds_)), c.rows(y_), !x_};
  }

  Tensor x_, thirds_, y_;
};

}  // namespace

Tensor with_width(Tensor x, int width) {
  if (width == x.width()) return x;
  return x.graph->add<Splice>("change of width",
                              {{"low", x}, {"high", Tensor{}}, {"width", width}});
}

Tensor widened_by(Tensor x, Tensor wider) {
  if (wider.width() <= x.width()) return x;
  return x.graph->add<Splice>("splice", {{"low", x}, {"high", wider}, {"width", wider.width()}});
}

Tensor tanh_gate(Tensor thirds) {
  return thirds.graph->add<Gate>("tanh gate", {{"x", Tensor{}}, {"thirds", thirds}});
}

Tensor times_last_third(Tensor x, Tensor thirds) {
  return x.graph->add<Gate>("gate", {{"x", x}, {"thirds", thirds}});
}

}  // namespace headroom::ops
