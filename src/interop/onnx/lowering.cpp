#include "interop/onnx/lowering.h"

#include "base/error.h"

namespace headroom::interop::onnx {
namespace {

Value affine(const Value& n, const graph::AffineLength& length) {
  if (!n) return {};
  Builder& b = *n.builder;
  return at_least(
      (n * b.integer(length.scale) + b.integer(length.offset)) / b.integer(length.divisor),
      length.least);
}

const graph::NamedTensor& at_offset(const std::vector<graph::NamedTensor>& tensors,
                                    int64_t offset) {
  return *std::ranges::find(tensors, offset, &graph::NamedTensor::offset);
}

}  // namespace

void Lowering::run(const graph::Graph& graph) {
  Rules rules = rules_within_frames();
  rules.merge(rules_across_frames());
  rules.merge(rules_of_attention());
  graph_ = &graph;
  for (const graph::Node& node : graph.nodes()) {
    const auto rule = rules.find(node.kind);
    if (rule == rules.end())
      refuse(
          "this model has the op `{}`, which headroom cannot write as ONNX. Use another --format.",
          node.name());
    b.scope = node.scope;
    values_[node.outputs.front()] = rule->second(*this, node);
  }
  b.scope.clear();
}

Value Lowering::operator[](const graph::Tensor& tensor) {
  if (!tensor) return {};
  const graph::TensorInfo& info = tensor.graph->tensors()[tensor.id];
  if (info.table && std::string_view(info.table->name) == "places")
    return unsqueeze(places(span(tensor.axis()).size), {0});
  const Value& value = values_.at(tensor.id);
  const graph::Shape& view = tensor.shape;
  if (view.fold == info.shape.fold) return value;
  return reshape(value, view.fold == 1 ? Dimensions{0, 0, view.width}
                                       : Dimensions{0, 0, view.fold, view.width});
}

Span Lowering::span(graph::Axis axis) {
  if (const auto known = spans_.find(axis.id); known != spans_.end()) return known->second;
  const auto& length = std::get<graph::AffineLength>(graph_->axes()[axis.id].length);
  if (!length.base) return spans_[axis.id] = {b.integers({length.of(0)})};
  const Span base = span(length.base);
  // Only a stream has padding at its start, and that is whole frames at every rate.
  return spans_[axis.id] = {
             affine(base.size, length),
             affine(base.first, {.scale = length.scale, .divisor = length.divisor, .least = 0}),
             affine(base.end, length)};
}

Value Lowering::own_frames(graph::Axis axis) {
  const auto [size, first, end] = span(axis);
  Value& own = shared[fmt::format("own frames {}", axis.id)];
  if (own || (!first && !end)) return own;
  const Value all = places(size);
  own = both(first ? op("GreaterOrEqual", {all, unsqueeze(first, {1})}) : Value{},
             end ? op("Less", {all, unsqueeze(end, {1})}) : Value{});
  return own;
}

Value Lowering::without_padding(const Value& x, graph::Axis axis, int rank) {
  const Value own = own_frames(axis);
  if (!own) return x;
  return op("Where", {unsqueeze(own, rank == 3 ? Dimensions{2} : Dimensions{2, 3}), x, b.real(0)});
}

Value Lowering::stored(const graph::NamedTensor& tensor, Dimensions shape,
                       const std::string& suffix, std::function<void(std::vector<float>&)> change) {
  std::ranges::replace(shape, -1, tensor.size / std::abs(formats::element_count(shape)));
  return b.weight(tensor.name + suffix, std::move(shape),
                  [&source = weights_, &tensor, apply = std::move(change)] {
                    std::vector<float> values = source.read(tensor.name, 0, tensor.size);
                    if (apply) apply(values);
                    return values;
                  });
}

Value Lowering::weight(const graph::Parameter& parameter, Dimensions shape) {
  return weight(parameter, std::move(shape), "", {});
}

Value Lowering::weight(const graph::Parameter& parameter, Dimensions shape,
                       const std::string& suffix, std::function<void(std::vector<float>&)> change) {
  if (!parameter) return {};
  return stored(at_offset(parameters_.parameters(), parameter.offset), std::move(shape), suffix,
                std::move(change));
}

Value Lowering::statistic(const graph::Statistic& statistic) {
  return stored(at_offset(parameters_.statistics(), statistic.offset), {-1}, "", {});
}

Value Lowering::take_state() {
  Value state = states.at(0);
  states.pop_front();
  return state;
}

// The sums are doubles, since a recording may have millions of terms.
Centred centred(Lowering& lowering, const Value& x, graph::Axis frames, const Dimensions& axes) {
  const auto total = [&](const Value& terms) {
    return cast(sum(cast(terms, Type::kDouble), axes), Type::kFloat);
  };
  const Span span = lowering.span(frames);
  Value count = unsqueeze(span.end ? span.end : span.size, {1, 2});
  if (axes.size() > 1) count = count * size_of(x, 2);
  count = cast(count, Type::kFloat);
  const Value mean = total(lowering.without_padding(x, frames, 3)) / count;
  const Value difference = lowering.without_padding(x - mean, frames, 3);
  return {difference, total(difference * difference), count};
}

}  // namespace headroom::interop::onnx
