#include "graph/runtime/context.h"

#include <algorithm>

namespace headroom::graph {

Context::Context(const ModelState& state, const Layout& layout, Pointer arena, int instruction,
                 RandomKey step_key, Step step)
    : state_(state),
      layout_(layout),
      arena_(arena),
      instruction_(layout.program().instructions()[instruction]),
      step_key_(step_key),
      step_(step),
      workspace_extent_(layout.workspace(instruction)),
      workspace_(arena.plus_bytes(workspace_extent_.offset), workspace_extent_.bytes) {
  if (instruction_.kind == Instruction::Kind::kBackward)
    unwanted_gradients_ = node().take_unwanted_gradients(workspace_, type());
}

const Node& Context::node() const { return layout_.program().graph().nodes()[instruction_.node]; }

void Context::multiply(Matmul product) const {
  product.may_use_tf32 = type() == DType::kF32 && device().allows_tf32();
  multiply_exactly(product);
}

void Context::multiply_exactly(const Matmul& product) const {
  const Matrix &a = product.a, &b = product.b, &result = product.result;
  if (a.columns != b.rows || a.rows != result.rows || b.columns != result.columns ||
      a.type != b.type) {
    throw std::logic_error(fmt::format("[{}, {}] times [{}, {}] is not [{}, {}]", a.rows, a.columns,
                                       b.rows, b.columns, result.rows, result.columns));
  }
  device().matmul(product);
}

const Binding* Context::find(const Tensor& tensor, bool is_gradient) const {
  for (const Binding& binding : instruction_.bindings) {
    if (binding.tensor == tensor.id && binding.is_gradient == is_gradient) return &binding;
  }
  return nullptr;
}

Pointer Context::bound(const Binding& binding) {
  const Extent extent = layout_.buffer(binding.buffer);
  high_water_ = std::max(high_water_, extent.end());
  return arena_.plus_bytes(extent.offset);
}

Matrix Context::matrix(const Tensor& tensor, const Binding* binding) {
  if (binding == nullptr) return {};
  return {bound(*binding), tensor.shape.type(sizes()), tensor.shape.rows(sizes()), tensor.width()};
}

Matrix Context::value(const Tensor& tensor) {
  const Binding* binding = find(tensor, false);
  node().require(!tensor || binding != nullptr, "it reads a tensor that it did not declare");
  return matrix(tensor, binding);
}

Matrix Context::gradient(const Tensor& tensor) { return matrix(tensor, find(tensor, true)); }

bool Context::accumulates(const Tensor& tensor) const {
  const Binding* binding = find(tensor, true);
  return binding != nullptr && binding->access == Binding::Access::kAccumulate;
}

Matrix Context::value(const Parameter& parameter) const {
  if (!parameter) return {};
  return {state_.weights_in_use(parameter.offset), type(), parameter.rows, parameter.columns()};
}

Matrix Context::gradient(const Parameter& parameter) const {
  if (!parameter) return {};
  const DType sums = wide(type());
  if (!parameter.frozen())
    return {state_.gradients_in_use(parameter.offset), sums, parameter.rows, parameter.columns()};
  node().require(!node().skips_frozen_gradients, "it asks for a frozen parameter's gradient");
  Pointer scratch = unwanted_gradients_;
  for (const Parameter& before : node().parameters) {
    if (before.offset == parameter.offset) break;
    if (before.frozen())
      scratch = scratch.plus(round_up(before.size, ParameterSet::kAlignment), sums);
  }
  return {scratch, sums, parameter.rows, parameter.columns()};
}

const int32_t* Context::offsets(Axis axis) const {
  node().require(layout_.program().uses(axis), "it reads an axis that it did not declare");
  return arena_.plus_bytes(layout_.offsets(axis).offset).as<int32_t>();
}

kernels::Ragged Context::ragged(Axis axis) const {
  return {.offsets = offsets(axis),
          .owners = arena_.plus_bytes(layout_.owners(axis).offset).as<int32_t>(),
          .utterances = static_cast<int>(sizes().offsets(axis).size()) - 1,
          .rows = static_cast<int>(sizes().total(axis))};
}

kernels::Dropout Context::dropout(double rate) const {
  return {.utterance_keys = arena_.plus_bytes(layout_.keys().offset).as<RandomKey>(),
          .site = node().site,
          .rate = static_cast<float>(rate)};
}

int64_t Context::high_water() const {
  return std::max(high_water_,
                  workspace_.used() > 0 ? workspace_extent_.offset + workspace_.used() : 0);
}

}  // namespace headroom::graph
