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

LstmWeights use_all(Node& node, const LstmWeights& weights, int width) {
  node.require(weights.input_weight.rows == 4 * width && weights.input_weight.columns() == width,
               "the weights do not match the input's width");
  return {node.use(weights.input_weight), node.use(weights.hidden_weight),
          node.use(weights.input_bias), node.use(weights.hidden_bias)};
}

std::vector<int32_t> falling_lengths(const Sizes& sizes, Axis steps) {
  std::vector<int32_t> lengths;
  for (const int utterance : sizes.longest_first(steps)) {
    lengths.push_back(static_cast<int32_t>(sizes.length(steps, utterance)));
  }
  return lengths;
}

// For each time-major row, the packed row that it is.
void fill_packed_rows(const Sizes& sizes, Axis steps, std::span<int32_t> table) {
  auto next = table.begin();
  for (int64_t step = 0; next != table.end(); ++step) {
    for (const int utterance : sizes.longest_first(steps)) {
      if (sizes.length(steps, utterance) <= step) break;
      *next++ = static_cast<int32_t>(sizes.offsets(steps)[utterance] + step);
    }
  }
}

LstmShape shape_of(const Sizes& sizes, const graph::Shape& x) {
  return {sizes.type(), x.width, sizes.total(x.axis), sizes.utterances(),
          static_cast<int>(sizes.longest(x.axis))};
}

LstmBytes bytes_of(const Sizes& sizes, const graph::Shape& x) {
  const bool cuda = sizes.platform().device == DeviceKind::kCuda;
  return (cuda ? cuda_lstm_bytes : stepwise_lstm_bytes)(shape_of(sizes, x));
}

class Lstm final : public graph::Op {
 public:
  Lstm(Node& node, Tensor x, Tensor packed_rows, Tensor lengths, const LstmWeights& weights)
      : x_(node.input(x)),
        packed_rows_(node.input(packed_rows, {.reads = true})),
        lengths_(node.input(lengths, {.reads = true})),
        weights_(use_all(node, weights, x.width())),
        y_(node.result(x.shape)),
        time_major_x_(node.saved(x.shape)),
        time_major_y_(node.saved(x.shape)),
        reserve_(node.saved({.axis = x.graph->batch_axis([shape = x.shape](const Sizes& sizes) {
                               return bytes_of(sizes, shape).reserve;
                             }),
                             .element = Element::kByte})) {
    node.fast_path = {FastPath::kLstm, x.width(), x.width()};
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
  const Axis steps = x.axis();
  const Tensor packed_rows = x.graph->table(
      steps, [steps](const Sizes& sizes, auto table) { fill_packed_rows(sizes, steps, table); });
  const Tensor lengths =
      x.graph->table(graph::Graph::utterances(), [steps](const Sizes& sizes, auto table) {
        std::copy_n(falling_lengths(sizes, steps).begin(), table.size(), table.begin());
      });
  return x.graph->add<Lstm>("LSTM", x, packed_rows, lengths, weights);
}

}  // namespace headroom::ops
