// The ops whose result for a frame depends on that frame alone.

#include <numbers>

#include "interop/onnx/lowering.h"
#include "ops/nn/normalization.h"

namespace headroom::interop::onnx {
namespace {

using graph::Node;
using graph::Parameter;
using graph::Tensor;

Value vector_of(Lowering& l, const Node& node, const char* argument) {
  return l.weight(node.get<Parameter>(argument));
}

// One of the `count` equal parts of an argument's columns.
Value part_of(Lowering& l, const Node& node, const char* argument, int index, int count) {
  const int64_t width = node.get<Tensor>(argument).width() / count;
  return slice(l.input(node, argument), -1, index * width, (index + 1) * width);
}

// The weight is stored transposed, because quantisers look for a product with a constant.
Value linear(Lowering& l, const Node& node) {
  const auto weight = node.get<Parameter>("weight");
  const int64_t rows = weight.rows, columns = weight.columns();
  const Value transposed =
      l.weight(weight, {columns, rows}, ".transposed", [=](std::vector<float>& values) {
        const std::vector<float> given = values;
        for (int64_t i = 0; i < rows * columns; ++i)
          values[i % columns * rows + i / columns] = given[i];
      });
  const Value product = op("MatMul", {l.input(node, "x"), transposed}),
              bias = vector_of(l, node, "bias");
  return bias ? product + bias : product;
}

Value embedding(Lowering& l, const Node& node) {
  const auto table = node.get<Parameter>("table");
  return op("Gather", {l.weight(table, {table.rows, -1}), l.input(node, "ids")});
}

Value pointwise(Lowering& l, const Node& node) {
  Value x = l.input(node, "x");
  switch (node.get<kernels::Activation>("activation")) {
    case kernels::Activation::kRelu: x = op("Relu", {x}); break;
    case kernels::Activation::kSilu: x = x * op("Sigmoid", {x}); break;
    case kernels::Activation::kTanh: x = op("Tanh", {x}); break;
    case kernels::Activation::kIdentity: break;
  }
  if (const double scale = node.get<double>("scale"); scale != 1) x = x * l.b.real(scale);
  const Value residual = l.input(node, "residual");
  return residual ? residual + x : x;
}

Value gelu(Lowering& l, const Node& node) {
  const Value x = l.input(node, "x");
  return x * (op("Erf", {x / l.b.real(std::numbers::sqrt2)}) + l.b.real(1)) * l.b.real(0.5);
}

Value swoosh(Lowering& l, const Node& node) {
  const Value x = l.input(node, "x");
  return op("Softplus", {x - l.b.real(node.get<double>("knee"))}) - x * l.b.real(0.08) -
         l.b.real(node.get<double>("offset"));
}

Value glu(Lowering& l, const Node& node) {
  return part_of(l, node, "x", 0, 2) * op("Sigmoid", {part_of(l, node, "x", 1, 2)});
}

Value tanh_gate(Lowering& l, const Node& node) {
  return part_of(l, node, "thirds", 1, 3) * op("Tanh", {part_of(l, node, "thirds", 0, 3)});
}

Value gate(Lowering& l, const Node& node) {
  return l.input(node, "x") * part_of(l, node, "thirds", 2, 3);
}

Value layer_norm(Lowering& l, const Node& node) {
  return op("LayerNormalization",
            {l.input(node, "x"), vector_of(l, node, "weight"), vector_of(l, node, "bias")},
            {{"epsilon", ops::kLayerNormEpsilon}});
}

Value batch_norm(Lowering& l, const Node& node) {
  const Value variance = l.statistic(node.get<graph::Statistic>("variance"));
  const Value scale =
      vector_of(l, node, "weight") / op("Sqrt", {variance + l.b.real(node.get<double>("epsilon"))});
  return (l.input(node, "x") - l.statistic(node.get<graph::Statistic>("mean"))) * scale +
         vector_of(l, node, "bias");
}

Value bias_norm(Lowering& l, const Node& node) {
  const Value x = l.input(node, "x"), shifted = x - vector_of(l, node, "bias");
  const Value root =
      op("Sqrt", {op("ReduceMean", {shifted * shifted}, {{"axes", Dimensions{-1}}})});
  return x * (op("Exp", {vector_of(l, node, "log_scale")}) / root);
}

Value bypass(Lowering& l, const Node& node) {
  const Value before = l.input(node, "before");
  return before + (l.input(node, "after") - before) * vector_of(l, node, "share");
}

Value splice(Lowering& l, const Node& node) {
  const Value low = l.input(node, "low"), high = l.input(node, "high");
  const int had = node.get<Tensor>("low").width(), width = node.get<int>("width");
  if (high) return concat({low, slice(high, 2, had, width)}, 2);
  return width <= had ? slice(low, 2, 0, width)
                      : op("Pad", {low, l.b.integers({0, 0, 0, 0, 0, width - had})});
}

Value flatten(Lowering& l, const Node& node) {
  const graph::Shape& image = node.get<Tensor>("x").shape;
  const Value x = l.input(node, "x");
  return image.fold == 1 ? x
                         : reshape(transpose(x, {0, 1, 3, 2}), {0, 0, result_shape(node).width});
}

}  // namespace

Rules rules_within_frames() {
  return {{"linear", linear},          {"embedding", embedding}, {"activation", pointwise},
          {"dropout", pointwise},      {"residual", pointwise},  {"GELU", gelu},
          {"SwooshL", swoosh},         {"SwooshR", swoosh},      {"glu", glu},
          {"tanh gate", tanh_gate},    {"gate", gate},           {"layer norm", layer_norm},
          {"batch norm", batch_norm},  {"bias norm", bias_norm}, {"bypass", bypass},
          {"change of width", splice}, {"splice", splice},       {"flatten", flatten}};
}

}  // namespace headroom::interop::onnx
