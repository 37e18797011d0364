#include "train/learner.h"

#include "base/log.h"
#include "comm/pulse.h"
#include "device/host.h"

namespace headroom::train {
namespace {

namespace pulse = comm::pulse;

std::unique_ptr<comm::Collectives> connect(const comm::World& world, Device& device,
                                           bool share_gpu) {
  pulse::enter(pulse::Phase::kConnecting);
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

// NCCL allocates on each collective's first use, which must not come after the arena's.
void warm_up(const comm::World& world, comm::Collectives& collectives, Device& device,
             const optim::Buckets& buckets) {
  if (world.size() == 1) return;
  const int64_t count = buckets.bucket(0).count;
  Memory memory;
  world.together([&] {
    memory = device.allocate(count * size_of(DType::kF32));
    device.zero(memory.data(), memory.bytes());
  });
  for (const auto collective : {&comm::Collectives::all_reduce, &comm::Collectives::reduce_scatter,
                                &comm::Collectives::all_gather}) {
    for (const int64_t size : {int64_t{world.size()}, count}) {
      (collectives.*collective)(memory.data(), size, DType::kF32);
      collectives.wait();
    }
  }
  device.synchronize();
}

// Libraries load their kernels and create their handles on first use, likewise.
void warm_up(const Blueprint& blueprint, const data::FrontEndConfig& front_end,
             graph::ModelState& state) {
  const int frames = 2 * blueprint.model.config.subsampling_factor();
  const data::Utterance silence{
      .tokens = {0},
      .features = std::vector<float>(int64_t{frames} * blueprint.model.mel_bins),
      .frames = frames,
      .samples = std::vector<float>(front_end.samples_for(frames))};
  const models::MicroBatch batch{{&silence}, {1}};
  const graph::Layout layout = blueprint.planner.fastest(batch.shape());
  graph::Arena arena(state.device());
  graph::Execution execution(state, layout, arena);
  blueprint.speech.feed(execution, batch);
  execution.run();
  state.device().synchronize();
}

models::SpeechGraph::Options graph_options(const Config& config, bool from_samples) {
  models::SpeechGraph::Options options = config.training_graph();
  if (from_samples) options.front_end = config.features;
  return options;
}

}  // namespace

Blueprint::Blueprint(const Config& config, graph::Platform platform, bool has_waveforms,
                     int64_t guard_bytes)
    : model(config.model, config.features.mel_bins,
            [tuning = config.optimizer.tuning](const std::string& name) {
              return tuning.is_frozen(name);
            }),
      speech(model,
             graph_options(config, has_waveforms && config.device_makes_features(platform.device))),
      planner(speech.graph(), platform, {true, config.memory.recompute, guard_bytes}) {
  config.optimizer.tuning.check(model.parameters);
}

plan::MemoryPlan Blueprint::plan(const Config& config, const plan::Workload& workload,
                                 std::vector<plan::RankLimits> ranks) const {
  const int groups = config.group_count(static_cast<int>(ranks.size()));
  return plan::make_plan({model.parameters, speech.input().frame_size(), planner, workload,
                          config.memory, std::move(ranks), config.batch_seconds, groups,
                          config.optimizer});
}

int64_t default_cpu_limit(int ranks_on_host) {
  return host::memory_limit() / ranks_on_host * 3 / 4;
}

plan::RankLimits limits_of(const comm::World& world, const plan::MemoryConfig& memory,
                           const comm::Placement& placement, int64_t free_bytes) {
  const DeviceKind kind = placement.device->kind();

  plan::RankLimits limits{memory.device_limit(world.rank(), world.size()),
                          memory.host_limit(world.rank(), world.size())};
  if (limits.host == 0) limits.host = host::memory_limit() / world.local_size();
  // Whole units, so that ranks on equal cards get equal plans.
  constexpr int64_t kUnit = 64 * kMiB;
  const int64_t available = kind == DeviceKind::kCpu
                                ? default_cpu_limit(world.local_size())
                                : free_bytes / placement.sharers / kUnit * kUnit +
                                      plan::margin_at_start(kind, world.size());
  if (limits.device > available && kind == DeviceKind::kCuda) {
    log::warn("memory.device is {}, but only {} is to be had", format_bytes(limits.device),
              format_bytes(available));
    limits.device = available;
  }
  if (limits.device == 0) limits.device = available;
  return limits;
}

Learner::Learner(const comm::World& ranks, const Config& config, const comm::Placement& placement,
                 const plan::Workload& workload, int64_t guard_bytes)
    : world(ranks),
      blueprint(config, {placement.device->kind(), placement.type}, workload.is_waveforms,
                guard_bytes),
      buckets(blueprint.model.parameters.flat_size(), world.size()),
      collectives(connect(world, *placement.device, config.placement.share_gpu)) {
  Device& device = *placement.device;
  const graph::ParameterSet& parameters = blueprint.model.parameters;
  warm_up(world, *collectives, device, buckets);

  pulse::enter(pulse::Phase::kPreparing);
  plan::RankLimits limits{};
  world.together([] {});  // Ranks that share a card have all freed what they warmed up with.
  world.together([&] { limits = limits_of(world, config.memory, placement, device.free_bytes()); });
  const std::vector<plan::RankLimits> all_limits = world.gather(limits);
  world.on_leader([&] {
    plan = blueprint.plan(config, workload, all_limits);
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

  pulse::enter(pulse::Phase::kAllocating);
  world.together([&] {
    try {
      state = std::make_unique<graph::ModelState>(
          device, graph::ModelState::Shape(parameters, placement.type, true, buckets.flat_size()));
      if (device.kind() == DeviceKind::kCuda) warm_up(blueprint, config.features, *state);
      optimizer = std::make_unique<optim::Optimizer>(*state, parameters, buckets, world.rank(),
                                                     plan.placement, config.optimizer);
    } catch (const OutOfMemory& error) {
      refuse("{} for the model's state. Lower memory.device to what is really free.", error.what());
    }
    reducer = std::make_unique<optim::GradientReducer>(*state, world, *collectives, buckets,
                                                       plan.placement.sharded);
    recovery =
        std::make_unique<Recovery>(device, plan.ranks[world.rank()].arena, config.memory.on_oom);
  });
}

}  // namespace headroom::train
