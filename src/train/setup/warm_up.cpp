#include "train/setup/warm_up.h"

#include <cmath>

#include "comm/heartbeat.h"
#include "optim/stand_in_state.h"
#include "train/setup/silence.h"

namespace headroom::train {
namespace {

constexpr int kSizeRatio = 4;  // The ratio of sizes between successive micro-batches.

// False if it does not fit in `bytes`.
bool run_silence(const TrainingGraph& training_graph, const Config& config,
                 const graph::ModelState& state, int64_t frames, int64_t bytes) {
  const Silence silence(training_graph, config, frames);
  const nn::MicroBatch& batch = silence.batch();
  const std::optional<graph::Layout> layout = training_graph.planner.fit(batch.shape(), bytes);
  if (!layout) return false;
  graph::Arena arena(state.device());
  graph::Execution execution(state, *layout, arena);
  training_graph.network->feed(execution, batch, 1);
  execution.run({}, [](int /*instruction*/) { comm::heartbeat::beat(); });
  state.device().synchronize();
  return true;
}

}  // namespace

void warm_up_collectives(const comm::World& world, comm::Collectives& collectives, Device& device,
                         int64_t bucket_size) {
  if (world.size() == 1) return;
  const int64_t count = round_up<int64_t>(bucket_size, world.size());
  Memory memory;
  world.together([&] {
    memory = device.allocate(count * size_of(DType::kF32));
    device.zero(memory.data(), memory.bytes());
  });
  const Pointer data = memory.data();
  for (const int64_t size : {int64_t{world.size()}, count}) {
    collectives.all_reduce(data, size, DType::kF32);
    collectives.wait();
    collectives.reduce_scatter(data, size, DType::kF32);
    collectives.wait();
    collectives.all_gather(comm::own_slice(world, data, size, DType::kF32), data, size,
                           DType::kF32);
    collectives.wait();
  }
  device.synchronize();
}

void warm_up_model(const TrainingGraph& training_graph, const Config& config, Device& device,
                   int ranks, int64_t bytes) {
  const DType type = training_graph.planner.platform().type;
  // The plan is not known yet, so this takes the placement that needs least memory.
  const optim::Partition partition =
      training_graph.partition(optim::StatePlacement::weights_over(ranks), ranks);
  // The other half is for the libraries, whose needs are not known yet.
  const int64_t arena_bytes =
      (bytes - partition.weight_bytes(type) - partition.gradient_bytes(type)) / 2;
  if (arena_bytes <= 0) return;
  const int64_t fewest = 2 * training_graph.model->config.subsampling_factor();
  try {
    optim::StandInState state(device, type, partition);
    const double seconds = config.batch_seconds / ranks;
    int64_t frames = config.features.frames(std::llround(seconds * config.features.sample_rate));
    while (frames > fewest)
      frames /= run_silence(training_graph, config, *state, frames, arena_bytes) ? kSizeRatio : 2;
    run_silence(training_graph, config, *state, fewest, arena_bytes);
  } catch (const OutOfMemory&) {
    return;  // The memory plan comes next, and will report the shortage.
  }
}

}  // namespace headroom::train
