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
    warm_up_model(training_graph, config, device, world.size(), bytes);
    device.warn_of_refusals(true);
  });
  world.together([&] { room = run::DeviceRoom(placement); });
  room.library_bytes = world.largest(room.library_bytes);
  return room;
}

// Collective. Connects the ranks, has them agree on `plan`, and arranges them as it says.
comm::Mesh connect_and_plan(const comm::World& world, const TrainingGraph& training_graph,
                            const Config& config, const comm::Placement& placement,
                            const plan::Workload& workload, plan::MemoryPlan& plan) {
  Device& device = *placement.device;
  Measured measured{.node_ranks = world.local_size()};
  world.together([&] { measured.communicator_bytes = -run::DeviceRoom(placement).library_bytes; });
  std::unique_ptr<comm::Collectives> collectives = connect(world, device, placement.shares_gpus);
  const int64_t bucket = training_graph.partition({}, 1).trained.largest();
  warm_up_collectives(world, *collectives, device, bucket);
  world.together([&] { measured.communicator_bytes += run::DeviceRoom(placement).library_bytes; });
  measured.communicator_bytes = world.largest(measured.communicator_bytes);

  heartbeat::enter(heartbeat::Phase::kPreparing);
  plan::RankLimits limits{};
  const run::DeviceRoom room = room_after_warm_up(world, training_graph, config, placement);
  measured.library_bytes = room.library_bytes;
  world.together([&] { limits = run::limits_of(world, config.memory, placement, room); });
  const std::vector<plan::RankLimits> all_limits = world.collect(limits);
  world.on_leader([&] {
    plan = training_graph.plan(config, workload, all_limits, device.card(), measured);
    if (!plan.refusal.empty()) refuse("{}", plan.refusal);
    log::info("{} parameters, in {} on {} x {}\n{}", training_graph.model->parameters.count(),
              name_of(placement.type), world.size(), device.name(), plan::describe(plan));
    for (const std::string& warning : plan.warnings) log::warn("{}", warning);
  });
  world.broadcast(plan.placement);
  world.broadcast(plan.prefetch);
  world.broadcast(plan.checkpoint_copy);
  world.broadcast(plan.ranks);
  world.broadcast(plan.demanding);
  world.broadcast(plan.easy_frames);
  world.broadcast(plan.padded_frames);
  world.broadcast(plan.loader_threads);

  heartbeat::enter(heartbeat::Phase::kConnecting);
  comm::Mesh mesh(world, plan.placement.group, device, std::move(collectives));
  if (mesh.group.size() > 1 && mesh.replicas.size() > 1) {
    warm_up_collectives(mesh.group, *mesh.within, device, bucket);
    warm_up_collectives(mesh.replicas, *mesh.across, device, bucket);
  }
  return mesh;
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
                                     std::vector<plan::RankLimits> ranks, const Card& card,
                                     const Measured& measured) const {
  const int groups = config.group_count(static_cast<int>(ranks.size()));
  plan::MemoryPlan made = plan::make_plan(
      {model->parameters, network->input().frame_size(), planner, workload, config.memory,
       std::move(ranks), config.batch_seconds, groups, config.optimizer, measured.library_bytes,
       &card, config.links.settled(card, measured.node_ranks), measured.communicator_bytes});
  if (!config.model.family().traits().pads_audio) return made;
  const data::FrontEndConfig& front_end = config.features;
  made.padded_frames = front_end.padded_frames;
  const double longest = static_cast<double>(front_end.most_samples()) / front_end.sample_rate;
  for (plan::RankPlan& rank : made.ranks)
    rank.longest_seconds = std::min(rank.longest_seconds, longest);
  if (made.refusal.empty())
    made.strategy +=
        fmt::format(" Every utterance is padded to {:g} s, and costs that much.", longest);
  return made;
}

Learner::Learner(const comm::World& ranks, const Config& config, const comm::Placement& placement,
                 const plan::Workload& workload, int64_t guard_bytes)
    : world(ranks),
      training_graph(config, {placement.device->kind(), placement.type}, workload.is_waveforms,
                     guard_bytes),
      mesh(connect_and_plan(world, training_graph, config, placement, workload, plan)),
      partition(training_graph.partition(plan.placement, world.size())) {
  Device& device = *placement.device;
  const int seat = mesh.seats.rank();
  heartbeat::enter(heartbeat::Phase::kAllocating);
  world.together([&] {
    try {
      state = std::make_unique<graph::ModelState>(device, partition.shape(placement.type, seat));
      optimizer = std::make_unique<optim::Optimizer>(*state, partition, seat, config.optimizer);
      reducer = std::make_unique<optim::GradientReducer>(*state, partition, mesh);
      if (plan.placement.shards_weights()) {
        sharded_weights = std::make_unique<optim::ShardedWeights>(*state, partition, mesh,
                                                                  &reducer->replica_sum());
      }
    } catch (const OutOfMemory& error) {
      if (!error.is_certain()) throw;
      refuse("{} for the model's state. Lower memory.device to what is really free.", error.what());
    }
    state->leave_uncleared(graph::Program(training_graph.network->graph(), {.backward = true})
                               .overwritten_gradients());
    frozen = {partition, placement.type, seat};
    recovery = std::make_unique<run::Recovery>(device, plan.ranks[world.rank()].arena,
                                               config.memory.on_oom);
  });
}

int64_t Learner::state_bytes() const {
  return state->bytes() + optimizer->device_bytes() + reducer->replica_sum().bytes() +
         (sharded_weights ? sharded_weights->bytes() : 0);
}

}  // namespace headroom::train
