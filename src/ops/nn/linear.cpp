#include "ops/nn/linear.h"

#include "graph/runtime/context.h"
#include "kernels/nn/copy.h"
#include "ops/nn/bias.h"
#include "ops/nn/copy_matrix.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Node;

// Tensor cores are several times as slow unless every row is a multiple of 16 bytes. A layer of
// other sizes, such as an output layer, therefore works on padded copies.
class Padding {
 public:
  Padding(Carver& memory, const graph::Sizes& sizes)
      : memory_(memory),
        is_needed_(sizes.platform().device == DeviceKind::kCuda && is_narrow(sizes.type())) {}

  // These return `m` itself if it needs no padding. The first pads only its columns.
  Matrix room_for(const Matrix& m) { return room(m, m.rows); }
  Matrix room_for_weight(const Matrix& m) { return room(m, padded(m.rows)); }

 private:
  int64_t padded(int64_t size) const { return is_needed_ ? round_up<int64_t>(size, 8) : size; }
  Matrix room(const Matrix& m, int64_t rows) {
    if (rows == m.rows && padded(m.columns) == m.columns) return m;
    return memory_.take_matrix(rows, padded(m.columns), m.type);
  }

  Carver& memory_;
  bool is_needed_;
};

// Does nothing if the two are the same memory.
void move(Context& c, const Matrix& from, const Matrix& to, bool accumulate = false) {
  if (from.data.address != to.data.address) copy_matrix(c, from, to, accumulate);
}

// The pass fuse_bias_gradient turns its `bias` into a `forward_bias`, whose gradient the next op
// sums.
class Linear final : public graph::Op {
 public:
  explicit Linear(Node& node, bool keeps_input = false)
      : x_(node.input("x", {.reads = keeps_input || !node.get<Parameter>("weight").frozen(),
                            .accumulates = true})),
        weight_(node.parameter("weight")),
        bias_(node.parameter("bias")),
        forward_bias_(node.parameter("forward_bias")),
        y_(node.result({x_.axis(), weight_.rows, x_.shape.fold})) {
    node.require(weight_.columns() == x_.width(), "the weight does not match the input's width");
    node.overwrites = weight_;
    node.skips_frozen_gradients = true;
  }

  Tensor input() const { return x_; }
  Tensor result() const { return y_; }

  void measure_workspace(Carver& memory, const graph::Sizes& sizes,
                         graph::Pass pass) const override {
    Padding padding(memory, sizes);
    const DType type = sizes.type();
    for (const Tensor& each : {x_, y_})
      padding.room_for({{}, type, each.shape.rows(sizes), each.width()});
    padding.room_for_weight({{}, type, weight_.rows, x_.width()});
    if (pass == graph::Pass::kForward) {
      padding.room_for({{}, type, 1, weight_.rows});
    } else if (!weight_.frozen()) {
      padding.room_for_weight({{}, wide(type), weight_.rows, x_.width()});
    }
  }

  void forward(Context& c) const override {
    Padding padding(c.workspace(), c.sizes());
    const Matrix bias{c.value(bias_ ? bias_ : forward_bias_).data, c.type(), 1, weight_.rows};
    const Matrix x = padding.room_for(c.value(x_)), y = padding.room_for(c.value(y_));
    const Matrix weight = padding.room_for_weight(c.value(weight_)),
                 padded_bias = padding.room_for(bias);
    move(c, c.value(x_), x);
    move(c, c.value(weight_), weight);
    if (bias.data) move(c, bias, padded_bias);
    c.multiply(
        {.a = x, .b = weight.t(), .result = y, .bias = bias.data ? padded_bias.data : Pointer{}});
    move(c, y, c.value(y_));
  }

  void backward(Context& c) const override {
    Padding padding(c.workspace(), c.sizes());
    const Matrix dx = c.gradient(x_);
    const Matrix dy = padding.room_for(c.gradient(y_)),
                 weight = padding.room_for_weight(c.value(weight_));

    // One copy serves both x and its gradient.
    const Matrix like_x = padding.room_for({{}, c.type(), c.rows(x_), x_.width()});
    move(c, c.gradient(y_), dy);
    if (dx.data) {
      move(c, c.value(weight_), weight);
      multiply_into(c, dy, weight, like_x.data ? like_x : dx, dx, c.accumulates(x_));
    }
    if (!weight_.frozen()) {
      const Matrix x = like_x.data ? like_x : c.value(x_);
      move(c, c.value(x_), x);
      const Matrix dweight = c.gradient(weight_);
      multiply_into(c, dy.t(), x, padding.room_for_weight(dweight), dweight,
                    c.accumulates(weight_));
    }
    add_bias_gradient(c, y_, bias_);
  }

 private:
  static void multiply_into(Context& c, const Matrix& a, const Matrix& b, const Matrix& padded,
                            const Matrix& result, bool accumulate) {
    c.multiply({a, b, padded, accumulate && padded.data.address == result.data.address});
    move(c, padded, result, accumulate);
  }

  Tensor x_;
  Parameter weight_, bias_, forward_bias_;
  Tensor y_;
};

class AdaptedLinear final : public graph::Op {
 public:
  explicit AdaptedLinear(Node& node) : adapter_(node), layer_(node, true) {}

  void measure_workspace(Carver& memory, const graph::Sizes& sizes,
                         graph::Pass pass) const override {
    layer_.measure_workspace(memory, sizes, pass);
    adapter_.measure_workspace(memory, sizes, layer_.input());
  }
  void forward(Context& c) const override {
    layer_.forward(c);
    adapter_.forward(c, layer_.input(), layer_.result());
  }
  void backward(Context& c) const override {
    layer_.backward(c);
    adapter_.backward(c, layer_.input(), layer_.result());
  }

 private:
  AdapterPasses adapter_;
  Linear layer_;
};

class Embedding final : public graph::Op {
 public:
  explicit Embedding(Node& node)
      : ids_(node.input("ids", {.reads = true})),
        table_(node.parameter("table")),
        y_(node.result({ids_.axis(), table_.columns()})),
        frozen_(node.get<int>("frozen_row")) {}

  void forward(Context& c) const override {
    c.run(kernels::MoveRows{c.value(table_).data, c.value(y_).data, c.integers(ids_), c.rows(y_),
                            y_.width(), false});
  }

  void backward(Context& c) const override {
    c.run(kernels::AddRowsByIndex{c.gradient(y_).data, c.gradient(table_).data, c.integers(ids_),
                                  c.rows(y_), table_.rows, y_.width(), frozen_});
  }

 private:
  Tensor ids_;
  Parameter table_;
  Tensor y_;
  int frozen_;
};

}  // namespace

Tensor linear(Tensor x, Parameter weight, Parameter bias, const Adapter& adapter) {
  const graph::Arguments arguments = {
      {"x", x}, {"weight", weight}, {"bias", bias}, {"forward_bias", Parameter{}}};
  if (!adapter) return x.graph->add<Linear>("linear", arguments);
  // A random mask belongs to an utterance, so a tensor that all of them share, such as a table of
  // positions, gets none.
  Adapter used = adapter;
  if (!x.graph->axes()[x.axis().id].indexed) used.dropout = 0;
  return x.graph->add<AdaptedLinear>("linear", with_adapter(arguments, used));
}

Tensor embedding(Tensor ids, Parameter table, int frozen) {
  return ids.graph->add<Embedding>("embedding",
                                   {{"ids", ids}, {"table", table}, {"frozen_row", frozen}});
}

}  // namespace headroom::ops
