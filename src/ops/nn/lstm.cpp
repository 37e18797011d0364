#include "ops/nn/lstm.h"

#include "graph/runtime/context.h"
#include "kernels/nn/copy.h"

namespace headroom::ops {
namespace {

using graph::Axis;
using graph::Context;
using graph::Element;
using graph::Node;
using graph::Sizes;

std::vector<int32_t> falling_lengths(const Sizes& sizes, Axis steps) {
  std::vector<int32_t> lengths;
  for (const int utterance : sizes.longest_first(steps)) {
    lengths.push_back(static_cast<int32_t>(sizes.length(steps, utterance)));
  }
  return lengths;
}

// For each row in time-major order, gives its index among the packed rows.
void fill_packed_rows(const Sizes& sizes, Axis steps, std::span<int32_t> table) {
  auto next = table.begin();
  for (int64_t step = 0; next != table.end(); ++step) {
    for (const int utterance : sizes.longest_first(steps)) {
      if (sizes.length(steps, utterance) <= step) break;
      *next++ = static_cast<int32_t>(sizes.offsets(steps)[utterance] + step);
    }
  }
}

void fill_falling_lengths(const Sizes& sizes, Axis steps, std::span<int32_t> table) {
  std::ranges::copy(falling_lengths(sizes, steps), table.begin());
}

LstmShape shape_of(const Sizes& sizes, const graph::Shape& x) {
  return {sizes.type(), x.width, sizes.total(x.axis), sizes.utterances(),
          static_cast<int>(sizes.longest(x.axis))};
}

LstmBytes bytes_of(const Sizes& sizes, const graph::Shape& x) {
  const bool cuda = sizes.platform().device == DeviceKind::kCuda;
  return (cuda ? cuda_lstm_bytes : stepwise_lstm_bytes)(shape_of(sizes, x));
}

Axis reserve_axis(const Tensor& x) {
  const auto compute = [](const graph::ComputedLength& self, const Sizes& sizes, int /*part*/) {
    return bytes_of(sizes, {self.first, self.number}).reserve;
  };
  return x.graph->batch_axis(
      graph::ComputedLength{"lstm_reserve", compute, x.axis(), {}, x.width()});
}

class Lstm final : public graph::Op {
 public:
  explicit Lstm(Node& node)
      : x_(node.input("x")),
        packed_rows_(node.input("packed_rows", {.reads = true})),
        lengths_(node.input("lengths", {.reads = true})),
        weights_{node.parameter("input_weight"), node.parameter("hidden_weight"),
                 node.parameter("input_bias"), node.parameter("hidden_bias")},
        y_(node.result(x_.shape)),
        time_major_x_(node.saved(x_.shape)),
        time_major_y_(node.saved(x_.shape)),
        reserve_(node.saved({.axis = reserve_axis(x_), .element = Element::kByte})) {
    node.require(weights_.input_weight.rows == 4 * x_.width() &&
                     weights_.input_weight.columns() == x_.width(),
                 "the weights do not match the input's width");
    node.fast_path = {FastPath::kLstm, x_.width(), x_.width()};
  }

  void measure_workspace(Carver& memory, const Sizes& sizes, graph::Pass pass) const override {
    memory.take_bytes(bytes_of(sizes, x_.shape).workspace);
    if (pass == graph::Pass::kForward) return;
    memory.take_bytes(x_.shape.bytes(sizes));
    memory.take_bytes(x_.shape.bytes(sizes));
  }

  void forward(Context& c) const override {
    const std::vector<int32_t> lengths = falling_lengths(c.sizes(), x_.axis());
    const LstmCall call = describe(c, lengths);
    move(c, c.value(x_).data, call.x, false);
    c.device().lstm_forward(call);
    move(c, call.y, c.value(y_).data, true);
  }

  void backward(Context& c) const override {
    const std::vector<int32_t> lengths = falling_lengths(c.sizes(), x_.axis());
    LstmCall call = describe(c, lengths);
    call.dy = c.workspace().take_bytes(x_.shape.bytes(c.sizes()));
    call.dx = c.workspace().take_bytes(x_.shape.bytes(c.sizes()));
    call.gradients = {c.gradient(weights_.input_weight).data,
                      c.gradient(weights_.hidden_weight).data, c.gradient(weights_.input_bias).data,
                      c.gradient(weights_.hidden_bias).data};
    move(c, c.gradient(y_).data, call.dy, false);
    c.device().lstm_backward(call);
    move(c, call.dx, c.gradient(x_).data, true);
  }

 private:
  LstmCall describe(Context& c, std::span<const int32_t> lengths) const {
    return {.shape = shape_of(c.sizes(), x_.shape),
            .lengths = lengths,
            .device_lengths = c.integers(lengths_),
            .weights = {c.value(weights_.input_weight).data, c.value(weights_.hidden_weight).data,
                        c.value(weights_.input_bias).data, c.value(weights_.hidden_bias).data},
            .x = c.value(time_major_x_).data,
            .y = c.value(time_major_y_).data,
            .reserve = c.value(reserve_).data,
            .workspace = c.workspace().take_bytes(bytes_of(c.sizes(), x_.shape).workspace)};
  }

  void move(Context& c, Pointer from, Pointer to, bool to_packed) const {
    c.run(kernels::MoveRows{from, to, c.integers(packed_rows_), c.rows(x_), x_.width(), to_packed});
  }

  Tensor x_, packed_rows_, lengths_;
  LstmWeights weights_;
  Tensor y_, time_major_x_, time_major_y_, reserve_;
};

}  // namespace

Tensor lstm(Tensor x, const LstmWeights& weights) {
  graph::Graph& graph = *x.graph;
  const graph::Arguments arguments = {
      {"x", x},
      {"packed_rows", graph.table(x.axis(), {"packed rows", fill_packed_rows, x.axis()})},
      {"lengths", graph.table(graph::Graph::utterances(),
                              {"falling lengths", fill_falling_lengths, x.axis()})}};
  return graph.add<Lstm>("LSTM", arguments.with_fields(weights, kLstmFields));
}

}  // namespace headroom::ops
