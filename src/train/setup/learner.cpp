#include "train/setup/learner.h"

#include "base/log.h"
#include "comm/heartbeat.h"
#include "device/host.h"
#include "train/setup/kernel_tuning.h"
#include "train/setup/warm_up.h"

namespace headroom::train {
namespace {

namespace heartbeat = comm::heartbeat;

std::unique_ptr<comm::Collectives> connect(const comm::World& world, Device& device,
                                           bool share_gpu) {
  heartbeat::enter(heartbeat::Phase::kConnecting);
  auto collectives = comm::open_collectives(world, device, share_gpu);
  if (world.size() == 1) return collectives;
  const int64_t wrong = comm::count_wrong_sums(world, *collectives, device);
  world.together([&] {
    if (wrong == 0) return;
    throw Error(ExitStatus::kFault, fmt::format("a test of the collectives gave {} wrong sums. {}",
                                                wrong, comm::kNetworkHints));
  });
  return collectives;
}

nn::NetworkOptions graph_options(const Config& config, bool from_samples) {
  nn::NetworkOptions options = config.training_options();
  if (from_samples) options.front_end = config.features;
  return options;
}

// Collective. The device memory that is left once the GPU libraries have allocated all that they
// need for this model.
run::DeviceRoom room_after_warm_up(const comm::World& world, const TrainingGraph& training_graph,
                                   const Config& config, const comm::Placement& placement) {
  run::DeviceRoom room;
  if (placement.device->kind() != DeviceKind::kCuda) return room;
  world.together([] {});  // Wait until all ranks that share a GPU have freed their warm-up memory.
  world.together([&] { room = run::DeviceRoom(placement); });
  world.together([&] {
    int64_t bytes = room.free_bytes;
    if (const int64_t limit = config.memory.device_limit(world.rank(), world.size()); limit > 0)
      bytes =
          std::min(bytes, limit - plan::margin_at_start(DeviceKind::kCuda) - room.library_bytes);
    Device& device = *placement.device;
    device.warn_of_refusals(false);
    if (config.placement.kernel_tuning)
      tune_kernels(training_graph, config, device, world.size(),
                   bytes + plan::margin_at_start(DeviceKind::kCuda));
    warm_up_model(training_graph, config, device, config.batch_seconds / world.size(), bytes);
    device.warn_of_refusals(true);
  });
  world.together([&] { room = run::DeviceRoom(placement); });
  room.library_bytes = std::ranges::max(world.gather(room.library_bytes));
  return room;
}

}  // namespace

TrainingGraph::TrainingGraph(const Config& config, graph::Platform platform, bool has_waveforms,
                             int64_t guard_bytes)
    : model(nn::build_model(config.model, config.features.mel_bins,
                            [config](const std::string& name) { return config.is_frozen(name); })),
      network(model->network(
          graph_options(config, has_waveforms && config.device_makes_features(platform.device)))),
      planner(network->graph(), platform, {true, config.memory.recompute, guard_bytes}) {
  config.optimizer.tuning.check(model->parameters);
}

plan::MemoryPlan TrainingGraph::plan(const Config& config, const plan::Workload& workload,
                                     std::vector<plan::RankLimits> ranks, int64_t library_bytes,
                                     const Card& card) const {
  const int groups = config.group_count(static_cast<int>(ranks.size()));
  return plan::make_plan({model->parameters, network->input().frame_size(), planner, workload,
                          config.memory, std::move(ranks), config.batch_seconds, groups,
                          config.optimizer, library_bytes, &card});
}

Learner::Learner(const comm::World& ranks, const Config& config, const comm::Placement& placement,
                 const plan::Workload& workload, int64_t guard_bytes)
    : world(ranks),
      training_graph(config, {placement.device->kind(), placement.type}, workload.is_waveforms,
                     guard_bytes),
      buckets(training_graph.model->parameters.flat_size(), world.size()),
      collectives(connect(world, *placement.device, placement.shares_gpus)) {
  Device& device = *placement.device;
  const graph::ParameterSet& parameters = training_graph.model->parameters;
  warm_up_collectives(world, *collectives, device, buckets);

  heartbeat::enter(heartbeat::Phase::kPreparing);
  plan::RankLimits limits{};
  const run::DeviceRoom room = room_after_warm_up(world, training_graph, config, placement);
  world.together([&] { limits = run::limits_of(world, config.memory, placement, room); });
  const std::vector<plan::RankLimits> all_limits = world.gather(limits);
  world.on_leader([&] {
    plan = training_graph.plan(config, workload, all_limits, room.library_bytes, device.card());
    if (!plan.refusal.empty()) refuse("{}", plan.refusal);
    log::info("{} parameters, in {} on {} x {}\n{}", parameters.count(), name_of(placement.type),
              world.size(), device.name(), plan::describe(plan));
    for (const std::string& warning : plan.warnings) log::warn("{}", warning);
  });
  world.broadcast(plan.placement);
  world.broadcast(plan.prefetch);
  world.broadcast(plan.checkpoint_copy);
  world.broadcast(plan.ranks);
  world.broadcast(plan.demanding);
  world.broadcast(plan.easy_frames);
  world.broadcast(plan.loader_threads);

  heartbeat::enter(heartbeat::Phase::kAllocating);
  world.together([&] {
    try {
      state = std::make_unique<graph::ModelState>(
          device, graph::ModelState::Shape(parameters, placement.type, true, buckets.flat_size()));
      optimizer = std::make_unique<optim::Optimizer>(*state, parameters, buckets, world.rank(),
                                                     plan.placement, config.optimizer);
    } catch (const OutOfMemory& error) {
      if (!error.is_certain()) throw;
      refuse("{} for the model's state. Lower memory.device to what is really free.", error.what());
    }
    state->leave_uncleared(graph::Program(training_graph.network->graph(), {.backward = true})
                               .overwritten_gradients());
    frozen = {parameters, placement.type, world.rank(), world.size()};
    reducer = std::make_unique<optim::GradientReducer>(*state, world, *collectives, buckets,
                                                       plan.placement.sharded);
    recovery = std::make_unique<run::Recovery>(device, plan.ranks[world.rank()].arena,
                                               config.memory.on_oom);
  });
}

}  // namespace headroom::train
