#include <algorithm>

#include "base/stopwatch.h"
#include "bench/benchmarks.h"
#include "bench/timed_steps.h"

namespace headroom::bench {
namespace {

double time_planning(const train::Learner& learner, const data::Batch& batch) {
  if (batch.utterances.empty()) return 0;
  const graph::BatchShape shape = plan::batch_of(plan::groups_of(batch)).shape();
  const Stopwatch stopwatch;
  learner.training_graph.planner.fastest(shape);
  return stopwatch.seconds();
}

}  // namespace

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Measurement time_steps(const comm::World& world, train::Config config, int repeats) {
  const comm::Placement placement = comm::place(world, config.placement);
  TimedSteps run(world, std::move(config), placement);
  Measurement measurement{placement.device->name(), placement.type};
  std::vector<double> seconds, speeds, planning;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    const auto [result, step_seconds, batch] = run.next();
    seconds.push_back(step_seconds);
    speeds.push_back(result.audio_seconds / step_seconds);
    planning.push_back(time_planning(run.learner(), batch));
    measurement.peak_bytes = std::max(measurement.peak_bytes, result.peak_bytes);
    measurement.micro_batches = std::max(measurement.micro_batches, result.micro_batches);
  }
  measurement.seconds = median(seconds);
  measurement.audio_seconds_per_second = median(speeds);
  measurement.planning_seconds = median(planning);
  return measurement;
}

}  // namespace headroom::bench
