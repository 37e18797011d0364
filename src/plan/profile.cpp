#include "plan/profile.h"

#include <algorithm>
#include <map>

namespace headroom::plan {
namespace {

std::vector<bool> find_gradients(const graph::Program& program) {
  std::vector<bool> is_gradient(program.buffers().size());
  for (const graph::Instruction& instruction : program.instructions()) {
    for (const graph::Binding& binding : instruction.bindings) {
      if (binding.is_gradient) is_gradient[binding.buffer] = true;
    }
  }
  return is_gradient;
}

std::vector<Profile::Holding> holdings_at(const graph::Layout& layout, int moment,
                                          const std::vector<bool>& is_gradient) {
  const graph::Program& program = layout.program();
  std::map<std::string, Profile::Holding> by_kind;
  const auto hold = [&](const std::string& kind, int64_t bytes) {
    if (bytes == 0) return;
    Profile::Holding& holding = by_kind[kind];
    holding = {kind, holding.buffers + 1, holding.bytes + bytes};
  };
  hold("inputs", layout.input_bytes());
  hold("workspace", layout.workspace(moment).bytes);
  const graph::Graph& graph = program.graph();
  for (int index = 0; index < std::ssize(program.buffers()); ++index) {
    const graph::Buffer& buffer = program.buffers()[index];
    if (buffer.is_input || moment < buffer.first || moment > buffer.last) continue;
    const int node = graph.tensors()[buffer.tensor].producer;
    hold(is_gradient[index] || node < 0 ? "gradients" : graph.nodes()[node].kind,
         layout.buffer(index).bytes);
  }
  std::vector<Profile::Holding> holdings;
  holdings.reserve(by_kind.size());
  for (const auto& entry : by_kind) holdings.push_back(entry.second);
  std::stable_sort(holdings.begin(), holdings.end(),
                   [](const auto& a, const auto& b) { return a.bytes > b.bytes; });
  return holdings;
}

}  // namespace

Profile::Profile(const graph::Layout& layout)
    : backward_start(layout.program().backward_start()),
      arena_bytes(layout.bytes()),
      utterances(layout.sizes().utterances() / layout.sizes().views()),
      recomputed_blocks(layout.program().options().recomputed_blocks) {
  const graph::Program& program = layout.program();
  const std::vector<bool> is_gradient = find_gradients(program);
  Moment now{.activations = layout.input_bytes()};
  const auto count = [&](const std::vector<int>& buffers, int sign) {
    for (const int buffer : buffers)
      (is_gradient[buffer] ? now.gradients : now.activations) += sign * layout.buffer(buffer).bytes;
  };
  for (int index = 0; index < std::ssize(program.instructions()); ++index) {
    count(program.instructions()[index].born, 1);
    now.op = program.describe(index);
    now.workspace = layout.workspace(index).bytes;
    moments.push_back(now);
    if (now.bytes() > moments[peak].bytes()) peak = index;
    count(program.instructions()[index].dying, -1);
  }
  at_peak = holdings_at(layout, peak, is_gradient);
}

}  // namespace headroom::plan
