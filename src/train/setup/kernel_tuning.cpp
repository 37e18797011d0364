#include "train/setup/kernel_tuning.h"

#include <bit>
#include <numeric>

#include "base/log.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "comm/heartbeat.h"
#include "graph/ir/printer.h"
#include "optim/stand_in_state.h"
#include "train/setup/silence.h"
#include "train/setup/tuning_cache.h"

namespace headroom::train {
namespace {

struct Timing {
  std::vector<double> seconds;                         // By instruction.
  std::map<std::string_view, std::vector<int>> users;  // The instructions that use each override.

  double seconds_of(const std::vector<int>& instructions) const {
    double total = 0;
    for (const int instruction : instructions) total += seconds[instruction];
    return total;
  }
};

// Runs the micro-batch with the device's present choices, and gives each instruction's best time.
Timing time_instructions(graph::Execution& execution) {
  constexpr int kTimedRuns = 2;
  Device& device = execution.device();
  Tuner& tuner = *device.tuner();
  Timing timing;
  std::set<std::string_view>& used = device.overrides().used;
  used.clear();
  // The first run loads the kernels' code, and picks an algorithm for each new product.
  execution.run({}, [&](int instruction) {
    comm::heartbeat::beat();
    for (const std::string_view name : std::exchange(used, {}))
      timing.users[name].push_back(instruction);
  });
  timing.seconds.assign(execution.layout().program().instructions().size(), HUGE_VAL);
  for (int run = 0; run < kTimedRuns; ++run) {
    tuner.mark_time();
    execution.run_again({}, [&](int /*instruction*/) { tuner.mark_time(); });
    std::ranges::transform(tuner.seconds_between_marks(), timing.seconds, timing.seconds.begin(),
                           [](double a, double b) { return std::min(a, b); });
    comm::heartbeat::beat();
  }
  return timing;
}

KernelChoices measure_choices(const TrainingGraph& training_graph, const nn::MicroBatch& batch,
                              const graph::Layout& layout, const optim::Partition& partition,
                              Device& device) {
  optim::StandInState state(device, layout.sizes().type(), partition);
  graph::Arena arena(device);
  graph::Execution execution(*state, layout, arena);
  training_graph.network->feed(execution, batch, 1);

  device.tuner()->time_new_products(true);
  KernelChoices choices;
  const Timing with_all = time_instructions(execution);
  for (const auto& [name, instructions] : with_all.users) {
    device.overrides().declined = {std::string(name)};
    if (time_instructions(execution).seconds_of(instructions) < with_all.seconds_of(instructions))
      choices.declined.emplace_back(name);
  }
  choices.products = device.tuner()->product_choices();
  return choices;
}

void adopt(const KernelChoices& choices, Device& device) {
  device.overrides().declined = {choices.declined.begin(), choices.declined.end()};
  device.tuner()->time_new_products(false);
  device.tuner()->set_product_choices(choices.products);
}

std::string verdict_of(const KernelChoices& choices) {
  return choices.declined.empty()
             ? "no plain kernel is faster than a hand-written one"
             : "plain kernels are faster than: " + join(choices.declined, ", ");
}

}  // namespace

void tune_kernels(const TrainingGraph& training_graph, const Config& config, Device& device,
                  int ranks, int64_t device_limit) {
  if (device.tuner() == nullptr) return;
  // The run's own plan comes later, because it must count the code that tuning loads.
  const plan::MemoryPlan plan = training_graph.plan(
      config, plan::assumed_workload(config.features, config.memory.assumed_seconds),
      std::vector(ranks, plan::RankLimits{device_limit, 0}), device.card());
  if (plan.largest_batches.empty()) return;
  const std::vector<int>& lengths = plan.largest_batches.begin()->second.lengths.front();
  const int64_t in_share = config.features.frames(
      std::llround(config.batch_seconds / ranks * config.features.sample_rate));
  const int64_t frames = std::clamp<int64_t>(
      in_share, 1, std::accumulate(lengths.begin(), lengths.end(), int64_t{0}) * 9 / 10 + 1);
  const Silence silence(training_graph, config, frames);
  const std::optional<graph::Layout> layout =
      training_graph.planner.fit(silence.batch().shape(), plan.ranks.front().arena.limit);
  if (!layout) return;

  // The size is rounded, so that a little more or less free memory finds the same choices.
  const TuningCache cache(fmt::format(
      "{}\n{} {} {} {} {}\n{}", device.tuner()->identity(), name_of(layout->sizes().type()),
      std::bit_width(static_cast<uint64_t>(frames)), config.placement.tf32, config.placement.cudnn,
      device.use_of(FastPath::kOverride).allowed,
      graph::to_text(training_graph.network->graph(), {})));
  if (const std::optional<KernelChoices> cached = cache.load()) {
    log::info("took the choice of kernels from {}; {}", cache.file().string(), verdict_of(*cached));
    return adopt(*cached, device);
  }
  const Stopwatch stopwatch;
  try {
    const KernelChoices choices =
        measure_choices(training_graph, silence.batch(), *layout,
                        training_graph.partition(plan.placement, ranks), device);
    adopt(choices, device);
    log::info("timed the kernels and {} shapes of product in {:.1f} s; {}", choices.products.size(),
              stopwatch.seconds(), verdict_of(choices));
    cache.save(choices);
  } catch (const OutOfMemory& error) {
    log::warn("{} while timing kernels, so the usual ones are used", error.what());
    adopt({}, device);
  }
}

}  // namespace headroom::train
