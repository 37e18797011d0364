#include "graph/runtime/schedule.h"

#include <map>
#include <set>
#include <stdexcept>

#include "base/units.h"

namespace headroom::graph {
namespace {

// Consecutive nodes, up to `end`, and the units that they use.
struct Stage {
  int end = 0;
  std::set<int> units;
};

// A stage for each block, and for each run of nodes between blocks.
std::vector<Stage> stages_by_block(const Graph& graph, std::span<const Span> units) {
  std::vector<Stage> stages;
  for (int index = 0; index < std::ssize(graph.nodes()); ++index) {
    const Node& node = graph.nodes()[index];
    if (index == 0 || node.block != graph.nodes()[index - 1].block) stages.emplace_back();
    stages.back().end = index + 1;
    for (const Parameter& parameter : node.parameters)
      stages.back().units.insert(index_of_span(units, parameter.offset));
  }
  return stages;
}

}  // namespace

std::vector<Span> units_of(const Graph& graph, const ParameterSet& parameters) {
  std::map<int64_t, int> blocks;  // By offset.
  for (const Node& node : graph.nodes()) {
    for (const Parameter& parameter : node.parameters) blocks.emplace(parameter.offset, node.block);
  }
  for (const NamedTensor& tensor : parameters.parameters()) blocks.emplace(tensor.offset, -1);
  std::vector<Span> units;
  int last_block = 0;
  for (const auto& [offset, block] : blocks) {
    if (std::exchange(last_block, block) == block && !units.empty() && offset != 0) continue;
    if (!units.empty()) units.back().count = offset - units.back().first;
    units.push_back({offset, parameters.flat_size() - offset});
  }
  return units;
}

Schedule::Schedule(const Graph& graph, bool backward, std::span<const Span> units, int64_t granule,
                   int64_t capacity) {
  const auto size_of_all = [&](const std::set<int>& some) {
    int64_t size = 0;
    for (const int unit : some) size += round_up(units[unit].count, granule);
    return size;
  };
  const std::vector<Stage> blocks = stages_by_block(graph, units);
  std::set<int> unused;
  for (int unit = 0; unit < std::ssize(units); ++unit) unused.insert(unit);
  int64_t largest = 0;
  for (const Stage& block : blocks) {
    largest = std::max(largest, size_of_all(block.units));
    for (const int unit : block.units) unused.erase(unit);
  }
  if (capacity > 0 && largest > capacity)
    throw std::logic_error("a block's weights do not fit in the planned buffers");

  // The next visit's weights arrive during this one, so a short visit would leave the device idle.
  // Small stages therefore join their neighbours.
  const int64_t most = capacity > 0 ? capacity : largest + largest / 8;
  std::vector<Stage> stages;
  for (const Stage& block : blocks) {
    Stage joined = block;
    if (!stages.empty())
      joined.units.insert(stages.back().units.begin(), stages.back().units.end());
    if (!stages.empty() && size_of_all(joined.units) <= most) {
      stages.back() = std::move(joined);
    } else {
      stages.push_back(block);
    }
    forward_visits_.resize(block.end, static_cast<int>(stages.size()) - 1);
  }

  turn_ = static_cast<int>(stages.size()) - 1;
  int last_visit = turn_;
  if (backward) {
    const Program program(graph, {.backward = true});
    for (int index = program.backward_start(); index < std::ssize(program.instructions()); ++index)
      last_visit = std::max(last_visit, visit_of(program, index));
  }
  for (int index = 0; index <= last_visit; ++index) {
    Visit& visit = visits_.emplace_back(Visit{.is_backward = backward && index >= turn_});
    int64_t weights = 0, gradients = 0;
    for (const int unit : stages[index <= turn_ ? index : 2 * turn_ - index].units) {
      visit.loans.push_back({unit, weights, gradients});
      weights += size_of_all({unit});
      if (visit.is_backward && units[unit].first >= 0) gradients += size_of_all({unit});
    }
    weight_size_ = std::max(weight_size_, weights);
    gradient_size_ = std::max(gradient_size_, gradients);
  }
  // Validation may use a head that training leaves out.
  weight_size_ = capacity > 0 ? capacity : weight_size_ + (backward ? size_of_all(unused) : 0);
}

int Schedule::visit_of(const Program& program, int instruction) const {
  const int node = program.instructions()[instruction].node;
  if (node < 0) return 0;
  const int forward = forward_visits_[node];
  return instruction < program.backward_start() ? forward : 2 * turn_ - forward;
}

}  // namespace headroom::graph
