#include "bench/op_times.h"

#include <algorithm>
#include <map>

#include "bench/metered_device.h"
#include "bench/timed_steps.h"

namespace headroom::bench {
namespace {

using graph::Instruction;

template <class Work>
double least_seconds(Device& device, const Work& work) {
  constexpr int kTries = 5;
  double least = HUGE_VAL;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    device.synchronize();
    const Stopwatch stopwatch;
    work();
    device.synchronize();
    least = std::min(least, stopwatch.seconds());
  }
  return least;
}

Ceilings measure_ceilings(Device& device, DType type) {
  const int64_t side = device.kind() == DeviceKind::kCuda ? 8192 : 768;
  constexpr int64_t kHalf = 512 * kMiB;  // Larger than any cache.
  const Memory memory = device.allocate(2 * kHalf);
  device.zero(memory.data(), memory.bytes());
  const auto square = [&](int64_t index) {
    return Matrix{memory.data().plus(index * side * side, type), type, side, side};
  };
  const Matmul product{square(0), square(1).t(), square(2)};
  const double multiplying = least_seconds(device, [&] { device.matmul(product); });
  const double copying = least_seconds(
      device, [&] { device.copy(memory.data(), memory.data().plus_bytes(kHalf), kHalf); });
  return {static_cast<double>(2 * side * side * side) / multiplying, 2 * kHalf / copying};
}

std::string name_of(const graph::Program& program, int index) {
  const Instruction& instruction = program.instructions()[index];
  if (instruction.kind == Instruction::Kind::kMoveGradient) return "sum of gradients";
  const std::string& kind = program.graph().nodes()[instruction.node].kind;
  if (instruction.kind == Instruction::Kind::kBackward) return kind + ", backward";
  return index < program.backward_start() ? kind : kind + ", again";
}

int64_t bytes_moved(const graph::Layout& layout, int index) {
  const Instruction& instruction = layout.program().instructions()[index];
  int64_t bytes = 0;
  for (const graph::Binding& binding : instruction.bindings) {
    const int passes = binding.access == graph::Binding::Access::kAccumulate ? 2 : 1;
    bytes += passes * layout.buffer(binding.buffer).bytes;
  }
  if (instruction.kind == Instruction::Kind::kMoveGradient) return bytes;
  const DType type = layout.sizes().type();
  const graph::Node& node = layout.program().graph().nodes()[instruction.node];
  // An op that only modifies the gradient does nothing on most steps, so it counts as no traffic.
  if (node.result_is_input) return 0;
  for (const graph::Parameter& parameter : node.parameters) {
    const bool adds = instruction.kind == Instruction::Kind::kBackward && !parameter.frozen();
    bytes += parameter.size * (size_of(type) + (adds ? 2 * size_of(wide(type)) : 0));
  }
  return bytes;
}

// Charges each op with the time and the FLOPs that have been spent since the previous op.
class Ledger {
 public:
  Ledger(MeteredDevice& device, Ceilings ceilings, int steps)
      : device_(device), ceilings_(ceilings), share_(1.0 / steps) {}

  void start() {
    device_.synchronize();
    flops_before_ = device_.flops();
    stopwatch_ = {};
  }

  void book(const std::string& name, int64_t moved) {
    device_.synchronize();
    const double seconds = stopwatch_.seconds();
    const double flops = device_.flops() - flops_before_;
    const auto bytes = static_cast<double>(moved);
    OpTime& op = ops_.try_emplace(name, OpTime{name}).first->second;
    op.calls += share_;
    op.seconds += share_ * seconds;
    op.flops += share_ * flops;
    op.bytes += share_ * bytes;
    op.floor_seconds +=
        share_ * std::max(flops / ceilings_.flops_per_second, bytes / ceilings_.bytes_per_second);
    start();
  }

  std::vector<OpTime> sorted() const {
    std::vector<OpTime> ops;
    ops.reserve(ops_.size());
    for (const auto& entry : ops_) ops.push_back(entry.second);
    std::sort(ops.begin(), ops.end(), [](const OpTime& a, const OpTime& b) {
      return a.seconds - a.floor_seconds > b.seconds - b.floor_seconds;
    });
    return ops;
  }

 private:
  MeteredDevice& device_;
  Ceilings ceilings_;
  double share_;
  Stopwatch stopwatch_;
  double flops_before_ = 0;
  std::map<std::string, OpTime> ops_;
};

// Repeats a step's work op by op, and records each op in the ledger. The weights do not change.
void book_step(const train::Learner& learner, const data::Batch& batch, int step, Ledger& ledger) {
  const graph::ModelState::Shape& shape = learner.state->shape();
  ledger.start();
  const plan::Packing packing = plan::pack(learner.training_graph.planner, plan::groups_of(batch),
                                           learner.plan.ranks[0].arena);
  ledger.book("planning", 0);
  learner.state->clear_gradients();
  ledger.book("clearing of gradients", shape.gradient_bytes());
  for (const auto& [micro_batch, layout] : packing.batches) {
    graph::Execution execution(*learner.state, layout, learner.recovery->arena());
    learner.training_graph.network->feed(execution, micro_batch, step);
    ledger.book("staging of inputs", 0);
    execution.run(RandomKey{}.derive(step), [&, &own = layout](int index) {
      comm::heartbeat::beat();
      ledger.book(name_of(own.program(), index), bytes_moved(own, index));
    });
  }
  const double norm = std::sqrt(learner.reducer->finish(*learner.optimizer));
  ledger.book("norm of the gradient", shape.gradient_bytes());
  learner.optimizer->update(*learner.mesh.within, 0, 1, norm);
  const int64_t weight_passes = is_narrow(shape.type) ? 1 : 2;
  ledger.book("update", shape.gradient_bytes() + weight_passes * shape.weight_bytes() +
                            2 * learner.optimizer->device_bytes());
}

}  // namespace

OpTimes time_ops(const comm::World& world, train::Config config, int repeats) {
  comm::Placement placement = comm::place(world, config.placement);
  OpTimes times{measure_ceilings(*placement.device, placement.type)};
  auto metered = std::make_unique<MeteredDevice>(std::move(placement.device));
  MeteredDevice& device = *metered;
  placement.device = std::move(metered);

  TimedSteps run(world, std::move(config), placement);
  Ledger ledger(device, times.ceilings, repeats);
  double step_seconds = 0, product_seconds = 0;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    const double before = device.product_seconds();
    const TimedSteps::Step step = run.next();
    step_seconds += step.seconds;
    product_seconds += device.product_seconds() - before;
    book_step(run.learner(), step.batch, repeat + 1, ledger);
  }
  times.ops = ledger.sorted();
  if (device.kind() == DeviceKind::kCpu) times.product_share = product_seconds / step_seconds;
  return times;
}

}  // namespace headroom::bench
