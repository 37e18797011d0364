#include "bench/projection.h"

#include <cmath>
#include <numeric>

#include "base/stopwatch.h"
#include "bench/benchmarks.h"
#include "optim/buckets.h"
#include "plan/assignment.h"

namespace headroom::bench {
namespace {

constexpr int kDealtSteps = 9;
constexpr double kBackwardShare = 2.0 / 3;

// Like LibriSpeech's training sets: a mean of 12.3 s, most between 12 and 17 s, a flat tail of
// short ones, and a very few up to 30 s.
std::vector<double> read_speech_durations() {
  const RandomKey key = root_key(0, RandomPurpose::kSynthetic);
  std::vector<double> durations(281'241);
  for (uint32_t i = 0; i < durations.size(); ++i) {
    const double kind = key.uniform(2 * i);
    const double place = key.uniform(2 * i + 1);
    durations[i] = kind < 0.28     ? 1.5 + 10.5 * place
                   : kind < 0.9995 ? 12 + 4.9 * place
                                   : 17 + 13 * place;
  }
  return durations;
}

void assign_steps(const std::vector<double>& durations, const train::Config& config,
                  ProjectedPoint& point) {
  const auto length_of = [&](int64_t index) {
    const double seconds = durations[index];
    const int64_t frames =
        config.features.frames(std::llround(seconds * config.features.sample_rate));
    return data::Sampler::Length{std::max(static_cast<int>(frames), 1), seconds};
  };
  train::Config scaled = config;
  scaled.batch_seconds *= point.ranks;
  scaled.groups *= point.ranks;
  data::Sampler sampler(std::ssize(durations), length_of, scaled.batch_seconds, config.seed);
  const plan::MemoryPlan plan{.ranks = std::vector<plan::RankPlan>(point.ranks)};
  const int groups = scaled.group_count(point.ranks);

  std::vector<double> drawing, assigning;
  for (int step = 1; step <= kDealtSteps; ++step) {
    const Stopwatch since_drawing;
    const std::vector<data::Draw> draws = sampler.step(step);
    drawing.push_back(1000 * since_drawing.seconds());
    const Stopwatch since_assigning;
    plan::share_of(draws, groups, plan, 0);
    assigning.push_back(1000 * since_assigning.seconds());

    const std::vector<int64_t> frames = plan::frames_by_rank(draws, groups, plan);
    point.imbalance += static_cast<double>(*std::max_element(frames.begin(), frames.end())) *
                       point.ranks /
                       static_cast<double>(std::reduce(frames.begin(), frames.end())) / kDealtSteps;
  }
  point.drawing_milliseconds = median(drawing);
  point.assignment_milliseconds = median(assigning);
}

// The communication time that does not overlap with the last backward pass. An all-reduce is a
// reduce-scatter and an all-gather, each of which moves (n - 1) / n of the data in log n hops.
double exposed_seconds(const Scaling& measured, const Links& links, int ranks, bool sharded) {
  if (ranks == 1) return 0;
  const optim::Buckets buckets(measured.parameters, ranks);
  const double bandwidth =
      1e9 * (ranks <= links.gpus_per_node ? links.node_bandwidth : links.network_bandwidth);
  const double latency = 1e-6 * links.latency_microseconds * std::ceil(std::log2(ranks));
  const auto one_way = [&](DType type) {
    return static_cast<double>(buckets.flat_size() * size_of(type)) * (ranks - 1) / ranks /
               bandwidth +
           buckets.count() * latency;
  };
  const double reducing = one_way(wide(measured.type)) * (sharded ? 1 : 2);
  const ScalingPoint& alone = measured.points.front();
  const double hidden = std::min(kBackwardShare * alone.times.compute / alone.micro_batches,
                                 reducing * (buckets.count() - 1) / buckets.count());
  const double vote = 2 * latency;
  return reducing - hidden + (sharded ? one_way(measured.type) : 0) + vote;
}

}  // namespace

std::vector<ProjectedPoint> project(const Scaling& measured, const train::Config& config,
                                    const Links& links, int most_ranks) {
  const std::vector<double> durations =
      measured.durations.empty() ? read_speech_durations() : measured.durations;
  const ScalingPoint& alone = measured.points.front();
  const bool sharded = config.memory.sharding == Switch::kOn || measured.points.back().sharded;
  std::vector<ProjectedPoint> points;
  for (const int ranks : doublings(most_ranks)) {
    ProjectedPoint& point = points.emplace_back(ProjectedPoint{.ranks = ranks});
    assign_steps(durations, config, point);
    train::StepTimes& times = point.times;
    times.compute = alone.times.compute;
    times.communication = exposed_seconds(measured, links, ranks, sharded);
    times.waiting = times.compute * (point.imbalance - 1);
    // A loader thread assigns the next step while this one runs.
    const double assigning = (point.drawing_milliseconds + point.assignment_milliseconds) / 1000;
    times.loading = std::max(alone.times.loading, assigning - times.compute);
    point.step_seconds = times.compute + times.communication + times.loading + times.waiting;
    point.efficiency = points.front().step_seconds / point.step_seconds;
    point.audio_seconds_per_second = ranks * point.efficiency * alone.audio_seconds_per_second;
  }
  return points;
}

}  // namespace headroom::bench
