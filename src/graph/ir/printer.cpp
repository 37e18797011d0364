#include "graph/ir/printer.h"

#include <fmt/format.h>

#include <array>

namespace headroom::graph {
namespace {

std::string text_of(Axis axis) {
  constexpr std::array kBuiltIn = {"utterances", "group_members", "groups"};
  return axis.id < std::ssize(kBuiltIn) ? kBuiltIn.at(axis.id) : fmt::format("axis{}", axis.id);
}

std::string text_of(const AffineLength& length, bool of_longest) {
  if (!length.base) return std::to_string(length.of(0));
  std::string text = of_longest ? "longest(" + text_of(length.base) + ")" : text_of(length.base);
  if (length.scale != 1) text = fmt::format("{} * {}", length.scale, text);
  if (length.offset != 0)
    text += fmt::format(" {} {}", length.offset > 0 ? '+' : '-', std::abs(length.offset));
  if (length.divisor != 1) text = fmt::format("({}) / {}", text, length.divisor);
  return length.scale + length.offset >= length.least * length.divisor
             ? text
             : fmt::format("max({}, {})", text, length.least);
}

std::string text_of(const AxisInfo& axis) {
  if (const auto* affine = std::get_if<AffineLength>(&axis.length))
    return text_of(*affine, axis.parts == AxisInfo::Parts::kOne);
  if (const auto* input = std::get_if<InputLength>(&axis.length))
    return fmt::format("input lengths {}", input->index);
  const auto& computed = std::get<ComputedLength>(axis.length);
  return fmt::format("{}({}{}{})", computed.name, text_of(computed.first),
                     computed.second ? ", " + text_of(computed.second) : "",
                     computed.number != 0 ? fmt::format(", {}", computed.number) : "");
}

std::string text_of(const Shape& shape) {
  constexpr std::array kElements = {"", " wide", " float", " double", " int32", " byte"};
  return fmt::format("[{}, {}{}]{}", text_of(shape.axis),
                     shape.fold != 1 ? fmt::format("{}, ", shape.fold) : "", shape.width,
                     kElements.at(static_cast<size_t>(shape.element)));
}

// An argument that is absent gives an empty text.
struct ValuePrinter {
  const ParameterSet& names;

  static std::string name_at(const std::vector<NamedTensor>& tensors, int64_t offset) {
    const auto found = std::ranges::find(tensors, offset, &NamedTensor::offset);
    return found != tensors.end() ? found->name : "?";
  }

  std::string operator()(const Tensor& x) const { return x ? fmt::format("%{}", x.id) : ""; }
  std::string operator()(const Parameter& parameter) const {
    return parameter ? name_at(names.parameters(), parameter.offset) : "";
  }
  std::string operator()(const Statistic& statistic) const {
    return statistic.size > 0 ? name_at(names.statistics(), statistic.offset) : "";
  }
  std::string operator()(Axis axis) const { return text_of(axis); }
  std::string operator()(bool flag) const { return flag ? "true" : "false"; }
  std::string operator()(int number) const { return std::to_string(number); }
  std::string operator()(double number) const { return fmt::format("{:g}", number); }
  std::string operator()(const std::vector<int>& list) const {
    return fmt::format("[{}]", fmt::join(list, ", "));
  }
  std::string operator()(const Ramp& ramp) const {
    if (ramp.points().size() == 1) return (*this)(ramp.at(0));
    std::vector<std::string> points;
    for (const auto& [step, value] : ramp.points())
      points.push_back(fmt::format("{:g} at step {:g}", value, step));
    return fmt::format("ramp({})", fmt::join(points, ", "));
  }
  std::string operator()(kernels::Activation activation) const {
    constexpr std::array kNames = {"identity", "relu", "silu", "tanh"};
    return kNames.at(static_cast<size_t>(activation));
  }
  std::string operator()(const kernels::AttentionMask& mask) const {
    if (mask.sees_all()) return "none";
    return fmt::format(
        "{}({}, {}{})", mask.chunked ? "chunks" : "band", mask.left, mask.right,
        mask.global_frames > 0 ? fmt::format(", {} global", mask.global_frames) : "");
  }
  std::string operator()(const MaskChoice& choice) const {
    std::vector<std::string> each;
    each.reserve(choice.masks.size());
    for (const kernels::AttentionMask& mask : choice.masks) each.push_back((*this)(mask));
    return fmt::format("{}", fmt::join(each, " or "));
  }
};

std::string text_of(const Node& node, const ParameterSet& parameters) {
  std::vector<std::string> arguments;
  for (const Arguments::Entry& entry : node.arguments.entries()) {
    const std::string value = std::visit(ValuePrinter{parameters}, entry.value);
    if (!value.empty()) arguments.push_back(entry.name + "=" + value);
  }
  return fmt::format("%{}: {} = {}({})", fmt::join(node.outputs, ", %"),
                     text_of(node.graph->tensors()[node.outputs.front()].shape), node.kind,
                     fmt::join(arguments, ", "));
}

}  // namespace

std::string to_text(const Graph& graph, const ParameterSet& parameters) {
  std::string text;
  for (int id = Graph::groups().id + 1; id < std::ssize(graph.axes()); ++id)
    text += fmt::format("{} = {}\n", text_of(Axis{id}), text_of(graph.axes()[id]));
  for (int id = 0; id < std::ssize(graph.tensors()); ++id) {
    const TensorInfo& tensor = graph.tensors()[id];
    if (tensor.producer >= 0 || tensor.is_removed) continue;
    text += fmt::format("%{}: {} = {}\n", id, text_of(tensor.shape),
                        tensor.table ? fmt::format("table of {}", tensor.table->name) : "input");
  }
  const Node* previous = nullptr;
  for (const Node& node : graph.nodes()) {
    if (previous == nullptr || node.scope != previous->scope) {
      text += fmt::format("{}{}:\n", node.scope.empty() ? "top level" : node.scope,
                          node.block >= 0 ? fmt::format(" (block {})", node.block) : "");
    }
    text += fmt::format("  {}\n", text_of(node, parameters));
    previous = &node;
  }
  for (const Graph::Objective& objective : graph.objectives())
    text +=
        fmt::format("differentiate %{}, weighted by %{}\n", objective.tensor, objective.weights);
  return text;
}

}  // namespace headroom::graph
