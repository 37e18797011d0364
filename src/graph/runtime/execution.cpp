#include "graph/runtime/execution.h"

#include <algorithm>

#include "kernels/elements.h"
#include "kernels/nn/copy.h"

namespace headroom::graph {
namespace {

constexpr std::byte kNan{0xFF};  // A value filled with this byte is a NaN in every float type.
constexpr std::byte kGuard{0xA5};

std::vector<int> output_buffers(const Program& program) {
  std::vector<int> buffers;
  for (int id = 0; id < std::ssize(program.graph().tensors()); ++id) {
    if (program.graph().tensors()[id].is_output) buffers.push_back(program.value_buffer(id));
  }
  return buffers;
}

}  // namespace

Execution::Execution(const ModelState& state, const Layout& layout, Arena& arena)
    : state_(state), layout_(layout) {
  arena.reserve(layout.bytes());
  arena_ = arena.data();
  staging_ = arena.staging(layout.input_bytes());
  stage_tables();
}

void Execution::stage_tables() {
  const Graph& graph = layout_.program().graph();
  for (int id = 0; id < static_cast<int>(graph.axes().size()); ++id) {
    if (!layout_.program().uses({id})) continue;
    const std::span<const int64_t> offsets = layout_.sizes().offsets({id});
    std::copy(offsets.begin(), offsets.end(), staged<int32_t>(layout_.offsets({id})).begin());
    if (!graph.axes()[id].indexed) continue;
    const auto owners = staged<int32_t>(layout_.owners({id})).begin();
    for (int part = 0; part + 1 < std::ssize(offsets); ++part) {
      std::fill(owners + offsets[part], owners + offsets[part + 1], part);
    }
  }
  for (int id = 0; id < static_cast<int>(graph.tensors().size()); ++id) {
    const std::optional<Table>& table = graph.tensors()[id].table;
    if (!table) continue;
    const std::span<int32_t> values = input<int32_t>({.id = id});
    if (table->fill != nullptr) {
      table->fill(layout_.sizes(), table->source, values);
    } else {
      std::ranges::copy(table->constants, values.begin());
    }
  }
}

void Execution::set(const Tensor& tensor, std::span<const double> values) {
  if (std::ssize(values) != tensor.shape.elements(layout_.sizes())) {
    throw std::logic_error("an input has the wrong number of values");
  }
  with_element(tensor.shape.type(layout_.sizes()), [&]<class Number>(Number) {
    std::copy(values.begin(), values.end(), input<Number>(tensor).begin());
  });
}

void Execution::scale_objectives(double factor) {
  step_.loss_scale *= factor;
  const Graph& graph = layout_.program().graph();
  for (const Graph::Objective& objective : graph.objectives()) {
    const Shape& shape = graph.tensors()[objective.weights].shape;
    with_element(shape.type(layout_.sizes()), [&]<class Number>(Number) {
      for (Number& weight : input<Number>({.id = objective.weights})) weight = weight * factor;
    });
  }
}

const Shape& Execution::shape(int buffer) const {
  const Program& program = layout_.program();
  return program.graph().tensors()[program.buffers().at(buffer).tensor].shape;
}

void Execution::run(RandomKey step_key, const Observer& observer) {
  device().start_upload(arena_, staging_, layout_.input_bytes());
  run_again(step_key, observer);
}

void Execution::run_again(RandomKey step_key, const Observer& observer) {
  high_water_ = layout_.input_bytes();
  device().queue().sums->discard();  // A run that failed may have left some.
  Lender* const lender = state_.lender();
  for (int index = 0; index < std::ssize(layout_.program().instructions()); ++index) {
    if (lender != nullptr) lender->prepare(layout_.program(), index);
    if (layout_.guard_bytes() > 0) arm_guards(index);
    execute(index, step_key);
    if (layout_.guard_bytes() > 0) check_guards(index);
    if (observer) observer(index);
  }
  if (lender != nullptr) lender->end_pass();
}

int64_t Execution::output_bytes(const Layout& layout) {
  int64_t bytes = 0;
  for (const int buffer : output_buffers(layout.program()))
    bytes += round_up(layout.buffer(buffer).bytes, Carver::kAlignment);
  return bytes;
}

void Execution::start_saving_outputs(Carver& host_memory) {
  for (const int buffer : output_buffers(layout_.program())) {
    const int64_t bytes = layout_.buffer(buffer).bytes;
    device().copy(saved_outputs_[buffer] = host_memory.take_bytes(bytes), address(buffer), bytes);
  }
}

template <class Number>
std::vector<Number> Execution::read(int buffer) const {
  const DType type = shape(buffer).type(layout_.sizes());
  const int64_t count = shape(buffer).elements(layout_.sizes());
  const auto saved = saved_outputs_.find(buffer);
  if (saved == saved_outputs_.end()) return device().read<Number>(address(buffer), type, count);
  std::vector<Number> values;
  with_element(type, [&]<class Stored>(Stored) {
    values.assign(saved->second.as<Stored>(), saved->second.as<Stored>() + count);
  });
  return values;
}

template std::vector<float> Execution::read(int) const;
template std::vector<double> Execution::read(int) const;

void Execution::execute(int index, RandomKey step_key) {
  const Program& program = layout_.program();
  const Instruction& instruction = program.instructions()[index];
  Context context(state_, layout_, arena_, index, step_key, step_);
  if (instruction.kind == Instruction::Kind::kMoveGradient) {
    const Binding& to = instruction.bindings[1];
    device().run(shape(to.buffer).type(layout_.sizes()),
                 kernels::Copy{context.bound(instruction.bindings[0]), context.bound(to),
                               shape(to.buffer).elements(layout_.sizes()),
                               to.access == Binding::Access::kAccumulate});
  } else if (instruction.kind == Instruction::Kind::kForward) {
    program.graph().nodes()[instruction.node].op->forward(context);
  } else {
    const Node& node = program.graph().nodes()[instruction.node];
    // The gradient of a frozen parameter goes to the op's workspace, which is gone by the block's
    // end.
    device().let_sums_wait(std::ranges::none_of(node.parameters, &Parameter::frozen));
    node.op->backward(context);
    device().let_sums_wait(false);
    if (instruction.finishes_sums) device().finish_sums();
  }
  high_water_ = std::max(high_water_, context.high_water());
}

void Execution::arm_guards(int index) {
  const auto arm = [&](Extent extent) {
    if (extent.bytes == 0) return;
    std::vector<std::byte> pattern(extent.bytes, kNan);
    pattern.resize(extent.bytes + layout_.guard_bytes(), kGuard);
    device().upload(arena_.plus_bytes(extent.offset), pattern.data(), std::ssize(pattern));
  };
  for (const int buffer : layout_.program().instructions()[index].born) arm(layout_.buffer(buffer));
  arm(layout_.workspace(index));
}

// Every live buffer is checked, so an op that writes just before one of its own is caught too.
void Execution::check_guards(int index) {
  const auto check = [&](Extent extent) {
    if (extent.bytes == 0) return;
    std::vector<std::byte> guard(layout_.guard_bytes());
    device().download(guard.data(), arena_.plus_bytes(extent.end()), std::ssize(guard));
    if (std::count(guard.begin(), guard.end(), kGuard) != std::ssize(guard)) {
      throw std::logic_error(layout_.program().describe(index) + " wrote outside its buffers");
    }
  };
  const std::vector<Buffer>& buffers = layout_.program().buffers();
  for (int buffer = 0; buffer < std::ssize(buffers); ++buffer) {
    const Buffer& info = buffers[buffer];
    if (!info.is_input && info.first <= index && index <= info.last) check(layout_.buffer(buffer));
  }
  check(layout_.workspace(index));
}

}  // namespace headroom::graph
