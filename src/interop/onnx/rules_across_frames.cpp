// The ops that read other frames, apart from attention.

#include "interop/onnx/lowering.h"
#include "kernels/conv/context_conv.h"
#include "kernels/conv/unfold.h"
#include "ops/nn/lstm.h"

namespace headroom::interop::onnx {
namespace {

using graph::Axis;
using graph::Node;
using graph::Parameter;
using graph::Tensor;
using kernels::Stepping;

// Adds zeros at the end of axis 1, so that it is at least `size` long.
Value filled_up(const Value& x, int rank, const Value& size) {
  Builder& b = *x.builder;
  const Value lack = at_least(size - size_of(x, 1), 0);
  return op(
      "Pad",
      {x, concat({b.integers(Dimensions(rank + 1)), lack, b.integers(Dimensions(rank - 2))}, 0)});
}

// A convolution's input, with zeros for padding. Where it has none of its own, it must span its
// taps.
Value convolved_input(Lowering& l, const Tensor& x, int rank, int least_frames) {
  Value value = l[x];
  if (rank == 4 && x.shape.fold == 1) value = unsqueeze(value, {2});
  value = l.without_padding(value, x.axis(), rank);
  return least_frames > 1 ? filled_up(value, rank, l.b.integers({least_frames})) : value;
}

struct Taps {
  int64_t before, after;  // The zeros on each side.
  int64_t groups, stride = 1, dilation = 1;
};

Value conv1d(const Value& x, const Value& weight, const Value& bias, const Taps& taps) {
  std::vector<Value> inputs = {transpose(x, {0, 2, 1}), weight};
  if (bias) inputs.push_back(bias);
  return transpose(op("Conv", inputs,
                      {{"pads", Dimensions{taps.before, taps.after}},
                       {"group", taps.groups},
                       {"strides", Dimensions{taps.stride}},
                       {"dilations", Dimensions{taps.dilation}}}),
                   {0, 2, 1});
}

Value depthwise(Lowering& l, const Node& node, const Value& x) {
  const auto weight = node.get<Parameter>("weight");
  const int64_t dilation = node.get<int>("dilation"), reach = (weight.columns() - 1) * dilation;
  const int64_t before = node.kind.starts_with("causal") ? reach : reach / 2;
  return conv1d(x, l.weight(weight, {weight.rows, 1, -1}), l.weight(node.get<Parameter>("bias")),
                {before, reach - before, weight.rows, node.get<int>("stride"), dilation});
}

Value depthwise_conv1d(Lowering& l, const Node& node) {
  return depthwise(l, node, convolved_input(l, node.get<Tensor>("x"), 3, 1));
}

int chunk_size(const Node& node) {
  return node.get<graph::MaskChoice>("chunks").masks.front().chunk();
}

// Each chunk becomes an utterance of its own.
Value chunkwise_conv1d(Lowering& l, const Node& node) {
  const int chunk = chunk_size(node);
  if (chunk == 0) return depthwise_conv1d(l, node);
  const auto x = node.get<Tensor>("x");
  const Value size = l.span(x.axis()).size, one = l.b.integer(chunk);
  const Value whole =
      filled_up(convolved_input(l, x, 3, 1), 3, (size + l.b.integer(chunk - 1)) / one * one);
  const Value y = depthwise(l, node, reshape(whole, {-1, chunk, x.width()}));
  return slice(op("Reshape", {y, op("Shape", {whole})}), 1, l.b.integers({0}), size);
}

// A row of zeros follows each edge's factors, for the frames that are beyond its reach.
Value chunk_edges(Lowering& l, const Node& node) {
  const auto x = node.get<Tensor>("x");
  const auto edges = node.get<Parameter>("edges");
  const int reach = edges.columns() / x.width(), chunk = chunk_size(node);
  const Value table = op("Pad", {transpose(l.weight(edges, {2, x.width(), reach}), {0, 2, 1}),
                                 l.b.integers({0, 0, 0, 0, 1, 0})});
  const Span span = l.span(x.axis());
  const Value size =
      chunk > 0 ? l.b.integer(chunk) : unsqueeze(span.end ? span.end : span.size, {1});
  const Value place = op("Mod", {places(span.size), size}),
              from_right = l.b.integer(reach) - size + place;
  const auto factors = [&](int edge, const Value& row) {
    return op("Gather", {op("Gather", {table, l.b.integer(edge)}), row});
  };
  return l[x] * (l.b.real(1) + factors(0, op("Min", {place, l.b.integer(reach)})) +
                 factors(1, at_least(from_right, -1)));
}

Value dense_conv1d(Lowering& l, const Node& node) {
  const auto x = node.get<Tensor>("x");
  const auto weight = node.get<Parameter>("weight");
  const int groups = node.get<int>("groups"), taps = weight.columns() / (x.width() / groups);
  Value kernel = l.weight(weight, {weight.rows, -1, taps});
  if (const Value gain = l.weight(node.get<Parameter>("gain"))) {
    const Value squares = cast(sum(cast(kernel * kernel, Type::kDouble), {0, 1}), Type::kFloat);
    kernel = kernel * (gain / op("Sqrt", {squares}));
  }
  const bool is_centered = node.get<bool>("is_centered");
  return conv1d(convolved_input(l, x, 3, is_centered ? 1 : taps), kernel,
                l.weight(node.get<Parameter>("bias")),
                {is_centered ? taps / 2 : 0, is_centered ? (taps - 1) / 2 : 0, groups,
                 node.get<int>("stride")});
}

Value context_conv(Lowering& l, const Node& node) {
  const auto weight = node.get<Parameter>("weight");
  return op("Relu", {conv1d(convolved_input(l, node.get<Tensor>("x"), 3, 1),
                            l.weight(weight, {weight.rows, kernels::kContextGroup, -1}), {},
                            {weight.columns() / kernels::kContextGroup - 1, 0,
                             weight.rows / kernels::kContextGroup})});
}

Value conv2d(Lowering& l, const Node& node, int side, Stepping time, Stepping frequency) {
  const auto x = node.get<Tensor>("x");
  const auto weight = node.get<Parameter>("weight");
  const int inputs = weight.columns() / (side * side);
  const Value image = convolved_input(l, x, 4, side - time.padding - time.end_padding);
  const Value y =
      op("Conv",
         {transpose(image, {0, 3, 1, 2}), l.weight(weight, {weight.rows, inputs, side, side}),
          l.weight(node.get<Parameter>("bias"))},
         {{"pads",
           Dimensions{time.padding, frequency.padding, time.end_padding, frequency.end_padding}},
          {"strides", Dimensions{time.stride, frequency.stride}},
          {"group", x.width() / inputs}});
  const Value by_frame = transpose(y, {0, 2, 3, 1});
  return result_shape(node).fold == 1 ? reshape(by_frame, {0, 0, weight.rows}) : by_frame;
}

Value halving_conv2d(Lowering& l, const Node& node) {
  const Stepping halving{
      .stride = 2, .padding = node.kind.starts_with("causal") ? 2 : 1, .end_padding = 1};
  const Value y = conv2d(l, node, 3, halving, halving);
  return node.get<bool>("is_stem") ? op("Relu", {y}) : y;
}

Value dense_conv2d(Lowering& l, const Node& node) {
  const auto stepping = [&](const std::string& axis) {
    return Stepping{node.get<int>(axis + "_stride"), node.get<int>(axis + "_padding"),
                    node.get<int>(axis + "_end_padding")};
  };
  return conv2d(l, node, 3, stepping("time"), stepping("frequency"));
}

Value conv7x7(Lowering& l, const Node& node) { return conv2d(l, node, 7, {1, 3}, {1, 3}); }

Value instance_norm(Lowering& l, const Node& node) {
  const auto [x, squares, count] =
      centred(l, l.input(node, "x"), node.get<Tensor>("x").axis(), {1});
  const Value deviation = op("Sqrt", {squares / count + l.b.real(node.get<double>("epsilon"))});
  return x * (l.weight(node.get<Parameter>("weight")) / deviation) +
         l.weight(node.get<Parameter>("bias"));
}

// An axis without padding is a stream's chunk, which the factor divides.
Value downsample(Lowering& l, const Node& node) {
  const auto x = node.get<Tensor>("x");
  const auto scores = node.get<Parameter>("scores");
  Value frames = l[x];
  if (const Value end = l.span(x.axis()).end) {
    const Value all = places(l.span(result_shape(node).axis).size * l.b.integer(scores.rows));
    const Value sources = op("Min", {all, unsqueeze(end - l.b.integer(1), {1})});
    frames = op("GatherND", {frames, unsqueeze(sources, {2})}, {{"batch_dims", 1}});
  }
  const Value weights = op("Softmax", {l.weight(scores, {1, scores.rows})});
  return reshape(op("MatMul", {weights, reshape(frames, {0, -1, scores.rows, x.width()})}),
                 {0, 0, x.width()});
}

Value upsample(Lowering& l, const Node& node) {
  const Value sources =
      places(l.span(node.get<Axis>("frames")).size) / l.b.integer(node.get<int>("factor"));
  return op("Gather", {l.input(node, "x"), sources}, {{"axis", 1}});
}

// Its states are the hidden values and the cells, each [1, batch, width].
Value lstm(Lowering& l, const Node& node) {
  const auto weights = node.arguments.read_fields<ops::LstmWeights>(ops::kLstmFields);
  // ONNX has the output gate second, and PyTorch last.
  const auto reordered = [&](const Parameter& gates, const Dimensions& shape) {
    return l.weight(gates, shape, ".iofc", [quarter = gates.size / 4](std::vector<float>& values) {
      std::rotate(values.begin() + quarter, values.end() - quarter, values.end());
    });
  };
  const int width = weights.hidden_weight.columns();
  const Value biases =
      concat({reordered(weights.input_bias, {1, -1}), reordered(weights.hidden_bias, {1, -1})}, 1);
  const std::vector<Value> results = l.b.node("LSTM",
                                              {transpose(l.input(node, "x"), {1, 0, 2}),
                                               reordered(weights.input_weight, {1, -1, width}),
                                               reordered(weights.hidden_weight, {1, -1, width}),
                                               biases,
                                               {},
                                               l.take_state(),
                                               l.take_state()},
                                              {{"hidden_size", width}}, 3);
  l.new_states.insert(l.new_states.end(), results.begin() + 1, results.end());
  return transpose(op("Squeeze", {results.front(), l.b.integers({1})}), {1, 0, 2});
}

// Its state is the cache, which always has all its frames. Those that the stream has not filled are
// padding.
Value with_past(Lowering& l, const Node& node) {
  const int most = node.get<int>("most"), first = node.get<int>("first_column");
  const Value joined = concat(
      {l.take_state(), slice(l.input(node, "x"), 2, first, first + node.get<int>("columns"))}, 1);
  l.new_states.push_back(slice(joined, 1, -most, kEnd));
  l.bind(result_shape(node).axis,
         {.size = l.span(node.get<Tensor>("x").axis()).size + l.b.integer(most),
          .first = at_least(l.b.integer(most) - l.span(node.get<Axis>("seen")).end, 0)});
  return joined;
}

Value without_past(Lowering& l, const Node& node) {
  const Value first = l.b.integers({node.get<int>("most")});
  return slice(l.input(node, "x"), 1, first, first + l.span(node.get<Axis>("frames")).size);
}

}  // namespace

Rules rules_across_frames() {
  return {{"depthwise convolution", depthwise_conv1d},
          {"causal convolution", depthwise_conv1d},
          {"chunkwise convolution", chunkwise_conv1d},
          {"chunk edges", chunk_edges},
          {"convolution", dense_conv1d},
          {"context convolution", context_conv},
          {"first convolution", halving_conv2d},
          {"causal first convolution", halving_conv2d},
          {"depthwise 3x3 convolution", halving_conv2d},
          {"causal depthwise 3x3 convolution", halving_conv2d},
          {"3x3 convolution", dense_conv2d},
          {"depthwise 7x7 convolution", conv7x7},
          {"instance norm", instance_norm},
          {"downsampling", downsample},
          {"upsampling", upsample},
          {"LSTM", lstm},
          {"with past", with_past},
          {"without past", without_past}};
}

}  // namespace headroom::interop::onnx
