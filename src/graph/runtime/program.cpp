#include "graph/runtime/program.h"

#include <algorithm>
#include <map>
#include <ranges>

namespace headroom::graph {
namespace {

using Access = Binding::Access;

std::vector<bool> find_used_axes(const Graph& graph) {
  std::vector<bool> is_used(graph.axes().size());
  for (const Axis axis : {Graph::utterances(), Graph::group_members(), Graph::groups()})
    is_used[axis.id] = true;
  for (const TensorInfo& tensor : graph.tensors()) {
    if (!tensor.is_removed) is_used[tensor.shape.axis.id] = true;
  }
  for (const Node& node : graph.nodes()) {
    for (const Axis axis : node.axes) is_used[axis.id] = true;
  }
  return is_used;
}

}  // namespace

Program::Program(const Graph& graph, Options options)
    : graph_(graph),
      options_(options),
      values_(graph.tensors().size(), -1),
      gradients_(graph.tensors().size(), -1),
      axis_is_used_(find_used_axes(graph)) {
  for (size_t tensor = 0; tensor < values_.size(); ++tensor) {
    if (graph.tensors()[tensor].producer >= 0 || graph.tensors()[tensor].is_removed) continue;
    values_[tensor] = new_buffer(static_cast<int>(tensor));
    buffers_.back().is_input = true;
  }
  for (size_t node = 0; node < graph.nodes().size(); ++node) {
    emit_forward(static_cast<int>(node), values_);
  }
  backward_start_ = static_cast<int>(instructions_.size());
  if (options.backward) emit_backward_pass();
  settle_lifetimes();
  choose_where_sums_finish();
}

int Program::new_buffer(int tensor) {
  buffers_.push_back({tensor});
  return static_cast<int>(buffers_.size()) - 1;
}

void Program::emit(Instruction instruction) {
  const int index = static_cast<int>(instructions_.size());
  for (const Binding& binding : instruction.bindings) {
    Buffer& buffer = buffers_[binding.buffer];
    if (buffer.first < 0) buffer.first = index;
    buffer.last = index;
  }
  instructions_.push_back(std::move(instruction));
}

void Program::emit_forward(int node, std::vector<int>& values) {
  const Node& op = graph_.nodes()[node];
  if (op.result_is_input) {
    values[op.outputs.front()] = values[op.inputs.front().tensor];
    return;
  }
  Instruction instruction{Instruction::Kind::kForward, node};
  for (const Node::Input& input : op.inputs) {
    instruction.bindings.push_back({input.tensor, false, values[input.tensor], Access::kRead});
  }
  for (const int output : op.outputs) {
    values[output] = new_buffer(output);
    instruction.bindings.push_back({output, false, values[output], Access::kWrite});
  }
  emit(std::move(instruction));
}

bool Program::has_incoming_gradient(const Node& node) const {
  return gradients_[node.outputs.front()] >= 0 ||
         (node.has_second_result && gradients_[node.outputs[1]] >= 0);
}

void Program::emit_backward_pass() {
  for (const Graph::Objective& objective : graph_.objectives()) {
    if (graph_.tensors()[objective.tensor].is_frozen) continue;
    add_gradient(-1, objective.tensor, values_[objective.weights]);
  }
  // Recomputed tensors get new buffers, so that those of the first forward pass can be freed early.
  std::vector<int> values = values_;
  const auto& nodes = graph_.nodes();
  int recomputed = -1;
  for (int node = static_cast<int>(nodes.size()) - 1; node >= 0; --node) {
    if (!has_incoming_gradient(nodes[node])) continue;
    const int block = nodes[node].block;
    if (block >= 0 && block < options_.recomputed_blocks && block != recomputed) {
      recomputed = block;
      int first = node;
      while (first > 0 && nodes[first - 1].block == block) --first;
      for (int again = first; again <= node; ++again) emit_forward(again, values);
    }
    emit_backward(node, values);
  }
}

void Program::emit_backward(int node, const std::vector<int>& values) {
  const Node& op = graph_.nodes()[node];
  const int result = op.outputs.front();
  Instruction instruction{Instruction::Kind::kBackward, node};
  auto& bindings = instruction.bindings;
  const int second = op.has_second_result ? op.outputs[1] : -1;
  const bool has_second_gradient = second >= 0 && gradients_[second] >= 0;
  Access access = op.result_is_input || has_second_gradient ? Access::kAccumulate : Access::kRead;
  if (gradients_[result] < 0) {
    gradients_[result] = new_buffer(result);
    access = Access::kWrite;
  }
  bindings.push_back({result, true, gradients_[result], access});
  if (has_second_gradient) bindings.push_back({second, true, gradients_[second], Access::kRead});
  for (const int output : op.outputs) {
    if (output == result ? op.backward_reads_result : output != second)
      bindings.push_back({output, false, values[output], Access::kRead});
  }

  std::vector<std::pair<int, int>> to_add;  // Tensor and buffer.
  for (const Node::Input& input : op.inputs) {
    const int tensor = input.tensor;
    if (input.backward.reads) bindings.push_back({tensor, false, values[tensor], Access::kRead});
    if (input.backward.passes) continue;
    if (graph_.tensors()[tensor].is_frozen)
      bindings.push_back({tensor, true, new_buffer(tensor), Access::kWrite});
    if (!graph_.tensors()[tensor].has_gradient) continue;
    op.require(std::none_of(bindings.begin(), bindings.end(),
                            [&](const Binding& b) { return b.is_gradient && b.tensor == tensor; }),
               "it takes one tensor twice");
    if (gradients_[tensor] >= 0 && input.backward.accumulates) {
      bindings.push_back({tensor, true, gradients_[tensor], Access::kAccumulate});
      continue;
    }
    bindings.push_back({tensor, true, new_buffer(tensor), Access::kWrite});
    if (gradients_[tensor] >= 0) {
      to_add.emplace_back(tensor, bindings.back().buffer);
    } else {
      gradients_[tensor] = bindings.back().buffer;
    }
  }
  emit(std::move(instruction));
  for (const auto& [tensor, buffer] : to_add) add_gradient(node, tensor, buffer);

  // Nothing else reads the result's gradient, so one input can simply take its buffer over.
  bool taken = false;
  for (const Node::Input& input : op.inputs) {
    if (!input.backward.passes || !graph_.tensors()[input.tensor].has_gradient) continue;
    if (gradients_[input.tensor] < 0 && !std::exchange(taken, true)) {
      gradients_[input.tensor] = gradients_[result];
    } else {
      add_gradient(node, input.tensor, gradients_[result]);
    }
  }
}

void Program::add_gradient(int node, int tensor, int from) {
  const bool first = gradients_[tensor] < 0;
  if (first) gradients_[tensor] = new_buffer(tensor);
  emit({Instruction::Kind::kMoveGradient,
        node,
        {{tensor, true, from, Access::kRead},
         {tensor, true, gradients_[tensor], first ? Access::kWrite : Access::kAccumulate}}});
}

void Program::settle_lifetimes() {
  const int end = static_cast<int>(instructions_.size());
  for (size_t tensor = 0; tensor < values_.size(); ++tensor) {
    const TensorInfo& info = graph_.tensors()[tensor];
    if (!info.is_output) continue;
    buffers_[values_[tensor]].last = end;
    if (info.producer < 0 && gradients_[tensor] >= 0) buffers_[gradients_[tensor]].last = end;
  }
  for (size_t index = 0; index < buffers_.size(); ++index) {
    const Buffer& buffer = buffers_[index];
    if (buffer.is_input) continue;
    instructions_[buffer.first].born.push_back(static_cast<int>(index));
    if (buffer.last < end) instructions_[buffer.last].dying.push_back(static_cast<int>(index));
  }
}

// That is at the end of each block's backward pass, and of the whole.
void Program::choose_where_sums_finish() {
  const Node* next = nullptr;
  for (Instruction& instruction : instructions_ | std::views::reverse) {
    if (instruction.kind != Instruction::Kind::kBackward) continue;
    const Node& node = graph_.nodes()[instruction.node];
    instruction.finishes_sums = next == nullptr || next->block != node.block;
    next = &node;
  }
}

std::vector<Parameter> Program::overwritten_gradients() const {
  std::map<int64_t, int> users;
  for (const Node& node : graph_.nodes()) {
    for (const Parameter& parameter : node.parameters) ++users[parameter.offset];
  }
  std::vector<Parameter> found;
  for (const Instruction& instruction : instructions_) {
    if (instruction.kind != Instruction::Kind::kBackward) continue;
    const Parameter& parameter = graph_.nodes()[instruction.node].overwrites;
    if (parameter && !parameter.frozen() && users[parameter.offset] == 1)
      found.push_back(parameter);
  }
  return found;
}

int Program::last_use_of_gradients_from(int64_t offset) const {
  int finishing = -1;
  for (int index = static_cast<int>(instructions_.size()) - 1; index >= backward_start_; --index) {
    if (instructions_[index].kind != Instruction::Kind::kBackward) continue;
    if (instructions_[index].finishes_sums) finishing = index;
    for (const Parameter& parameter : graph_.nodes()[instructions_[index].node].parameters) {
      if (parameter.offset + parameter.size > offset) return finishing;
    }
  }
  return -1;
}

std::string Program::describe(int instruction) const {
  const Instruction& step = instructions_[instruction];
  if (step.node < 0) return "the start of the backward pass";
  const std::string name = graph_.nodes()[step.node].name();
  return step.kind == Instruction::Kind::kForward ? name : "the gradient of " + name;
}

}  // namespace headroom::graph
