#include "interop/onnx/stream_states.h"

#include "formats/tensor_source.h"

namespace headroom::interop::onnx {
namespace {

using Slot = StreamStates::Slot;

std::vector<OnnxModel::Dimension> port_shape(const Slot& slot) {
  std::vector<OnnxModel::Dimension> shape(slot.shape.begin(), slot.shape.end());
  shape.emplace(shape.begin() + slot.batch_axis, "N");
  return shape;
}

Value with_axis_moved(const Value& x, const Slot& slot, int from, int to) {
  if (from == to) return x;
  Dimensions order(slot.shape.size() + 1);
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose(x, order);
}

}  // namespace

std::vector<Value> read_caches(Builder& builder, const StreamStates& states,
                               const std::vector<Cache>& caches) {
  std::vector<Value> values(caches.size());
  for (const Slot& slot : states.slots) {
    const Value state = builder.input(slot.name, Type::kFloat, port_shape(slot));
    if (slot.caches.empty()) continue;
    const Value flat = reshape(with_axis_moved(state, slot, slot.batch_axis, 0), {0, -1});
    int64_t first = 0;
    for (const int index : slot.caches) {
      const Cache& cache = caches.at(index);
      values[index] =
          reshape(slice(flat, 1, first, first + cache.size()), {0, cache.frames, cache.width});
      first += cache.size();
    }
  }
  return values;
}

void write_caches(Builder& builder, const StreamStates& states, const std::vector<Cache>& caches,
                  const std::vector<Value>& values) {
  for (const Slot& slot : states.slots) {
    Value state{&builder, slot.name};
    if (!slot.caches.empty()) {
      std::vector<Value> parts;
      int64_t unused = formats::element_count(slot.shape);
      for (const int index : slot.caches) {
        parts.push_back(reshape(values.at(index), {0, -1}));
        unused -= caches[index].size();
      }
      if (unused < 0) throw std::logic_error(slot.name + " has no room for its caches");
      Dimensions shape = slot.shape;
      shape.insert(shape.begin(), 0);
      state = reshape(op("Pad", {concat(parts, 1), builder.integers({0, 0, 0, unused})}), shape);
      state = with_axis_moved(state, slot, 0, slot.batch_axis);
    }
    builder.output("new_" + slot.name, state, Type::kFloat, port_shape(slot));
  }
}

}  // namespace headroom::interop::onnx
