#include "train/setup/warm_up.h"

#include <cmath>

#include "comm/heartbeat.h"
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

void warm_up_model(const TrainingGraph& training_graph, const Config& config, Device& device,
                   double seconds, int64_t bytes) {
  const graph::ModelState::Shape shape(training_graph.model->parameters,
                                       training_graph.planner.platform().type, true);
  // The other half is for the libraries, whose needs are not known yet.
  const int64_t arena_bytes = (bytes - shape.weight_bytes() - shape.gradient_bytes()) / 2;
  if (arena_bytes <= 0) return;
  const int64_t fewest = 2 * training_graph.model->config.subsampling_factor();
  try {
    const graph::ModelState state(device, shape);
    int64_t frames = config.features.frames(std::llround(seconds * config.features.sample_rate));
    while (frames > fewest)
      frames /= run_silence(training_graph, config, state, frames, arena_bytes) ? kSizeRatio : 2;
    run_silence(training_graph, config, state, fewest, arena_bytes);
  } catch (const OutOfMemory&) {
    return;  // The memory plan comes next, and will report the shortage.
  }
}

}  // namespace headroom::train
