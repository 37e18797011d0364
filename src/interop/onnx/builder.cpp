#include "interop/onnx/builder.h"

#include <fmt/format.h>

namespace headroom::interop::onnx {
namespace {

template <class Number>
std::string bytes_in(const std::vector<Number>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Number)};
}

}  // namespace

Value Builder::input(const std::string& name, Type type, std::vector<OnnxModel::Dimension> shape) {
  model.inputs.push_back({name, type, std::move(shape)});
  return {this, name};
}

Value Builder::optional_input(const std::string& name, int64_t fallback) {
  model.constants.push_back(
      {name, Type::kInt64, {1}, [=] { return bytes_in<int64_t>({fallback}); }});
  return input(name, Type::kInt64, {name + "_count"});
}

void Builder::output(const std::string& name, const Value& value, Type type,
                     std::vector<OnnxModel::Dimension> shape) {
  model.nodes.push_back({"Identity", {value.name}, {name}});
  model.outputs.push_back({name, type, std::move(shape)});
}

std::vector<Value> Builder::node(const std::string& op, const std::vector<Value>& inputs,
                                 Attributes attributes, int outputs) {
  OnnxModel::Node node{.op = op, .attributes = std::move(attributes)};
  for (const Value& input : inputs) node.inputs.push_back(input.name);
  std::vector<Value> results;
  for (int i = 0; i < outputs; ++i) {
    node.outputs.push_back(fmt::format("{}/{}_{}:{}", scope, op, model.nodes.size(), i));
    results.push_back({this, node.outputs.back()});
  }
  model.nodes.push_back(std::move(node));
  return results;
}

Value Builder::weight(const std::string& name, Dimensions shape,
                      std::function<std::vector<float>()> values) {
  const auto [known, is_new] = constants_.try_emplace(name, Value{this, name});
  if (is_new)
    model.constants.push_back({name, Type::kFloat, std::move(shape),
                               [make = std::move(values)] { return bytes_in(make()); }});
  return known->second;
}

template <class Number>
Value Builder::constant(Type type, const std::vector<Number>& values, bool is_scalar) {
  const std::string bytes = bytes_in(values), name = fmt::format("constant_{}", constants_.size());
  const auto [known, is_new] = constants_.try_emplace(
      fmt::format("{} {} {}", static_cast<int>(type), is_scalar, bytes), Value{this, name});
  if (is_new)
    model.constants.push_back({name, type,
                               is_scalar ? Dimensions{} : Dimensions{std::ssize(values)},
                               [values] { return bytes_in(values); }});
  return known->second;
}

Value Builder::integers(const Dimensions& values) { return constant(Type::kInt64, values, false); }
Value Builder::integer(int64_t value) { return constant<int64_t>(Type::kInt64, {value}, true); }
Value Builder::real(double value) {
  return constant<float>(Type::kFloat, {static_cast<float>(value)}, true);
}
Value Builder::reals(const std::vector<float>& values) {
  return constant(Type::kFloat, values, false);
}
Value Builder::doubles(const std::vector<double>& values) {
  return constant(Type::kDouble, values, false);
}

Value op(const std::string& kind, const std::vector<Value>& inputs, Attributes attributes) {
  return inputs.front().builder->node(kind, inputs, std::move(attributes), 1).front();
}

Value slice(const Value& x, int axis, int64_t first, int64_t end) {
  return slice(x, axis, x.builder->integers({first}), x.builder->integers({end}));
}

Value slice(const Value& x, int axis, const Value& first, const Value& end) {
  return op("Slice", {x, first, end, x.builder->integers({axis})});
}

Value reshape(const Value& x, const Dimensions& shape) {
  return op("Reshape", {x, x.builder->integers(shape)});
}

Value transpose(const Value& x, const Dimensions& order) {
  return op("Transpose", {x}, {{"perm", order}});
}

Value unsqueeze(const Value& x, const Dimensions& axes) {
  return op("Unsqueeze", {x, x.builder->integers(axes)});
}

Value concat(const std::vector<Value>& parts, int axis) {
  return parts.size() == 1 ? parts.front() : op("Concat", parts, {{"axis", axis}});
}

Value cast(const Value& x, Type type) {
  return op("Cast", {x}, {{"to", static_cast<int64_t>(type)}});
}

Value sum(const Value& x, const Dimensions& axes) {
  return op("ReduceSum", {x, x.builder->integers(axes)});
}

Value at_least(const Value& integers, int64_t least) {
  return op("Max", {integers, integers.builder->integer(least)});
}

Value size_of(const Value& x, int axis) {
  return op("Shape", {x}, {{"start", axis}, {"end", axis + 1}});
}

Value places(const Value& size) {
  return op("Range", {size.builder->integer(0), op("Squeeze", {size}), size.builder->integer(1)});
}

}  // namespace headroom::interop::onnx
