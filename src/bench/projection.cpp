#include "bench/projection.h"

#include <cmath>
#include <numeric>

#include "base/stopwatch.h"
#include "bench/benchmarks.h"
#include "bench/synthetic.h"
#include "data/augment/augmenter.h"
#include "optim/buckets.h"
#include "plan/assignment.h"
#include "train/setup/learner.h"

namespace headroom::bench {
namespace {

constexpr int kDealtSteps = 9;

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

  data::Sampler sampler(std::ssize(durations), length_of, config.batch_seconds, config.seed);
  const plan::MemoryPlan plan{.ranks = std::vector<plan::RankPlan>(point.ranks)};
  const int groups = config.group_count(point.ranks);

  const RandomKey augmentation = root_key(config.seed, RandomPurpose::kAugmentation);
  std::vector<double> drawing, assigning;
  for (int step = 1; step <= kDealtSteps; ++step) {
    const Stopwatch since_drawing;
    std::vector<data::Draw> draws = sampler.step(step);
    for (data::Draw& draw : draws) {
      const double growth =
          data::draw_growth(config.augmentation, draw.seconds, augmentation.derive(draw.position));
      draw.frames = std::max(static_cast<int>(draw.frames * growth), 1);
    }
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

// Ranks slow each other down a little, through a node's memory and cores, so this is the largest
// job of weak scaling that has at most so many. It is null if nothing was measured.
const ScalingPoint* nearest_measured(const Scaling& measured, int ranks) {
  const ScalingPoint* nearest = nullptr;
  for (const ScalingPoint& point : measured.points) {
    if (nearest == nullptr || (point.weak && point.ranks <= ranks)) nearest = &point;
  }
  return nearest;
}

}  // namespace

std::vector<ProjectedPoint> project(const Scaling& measured, train::Config config, int most_ranks) {
  const std::vector<double> durations =
      measured.durations.empty() ? read_speech_durations() : measured.durations;
  config.model.vocabulary = config.assumed_vocabulary();
  const plan::Workload workload = synthetic_workload(config);
  const train::TrainingGraph model(config, measured.platform, workload.is_waveforms);
  const auto plan_for = [&](int ranks) {
    return model.plan(weakly_scaled(config, ranks), workload, std::vector(ranks, measured.limits),
                      *measured.card);
  };

  std::vector<ProjectedPoint> points;
  std::string refusal;
  for (const int ranks : doublings(most_ranks)) {
    if (!config.memory.group_suits(ranks)) continue;
    const plan::MemoryPlan plan = plan_for(ranks);
    if (refusal = plan.refusal; !refusal.empty()) continue;
    ProjectedPoint& point =
        points.emplace_back(ProjectedPoint{.ranks = ranks, .placement = plan.placement});
    assign_steps(durations, weakly_scaled(config, ranks), point);
    train::StepTimes& times = point.times;
    times.compute = plan.ranks.front().step_seconds;
    double loading = 0, audio_seconds = config.batch_seconds;
    if (const ScalingPoint* base = nearest_measured(measured, ranks)) {
      // A measured step shows how far the planner's estimate is off. A CPU has no estimate.
      const int shares = base->weak ? 1 : base->ranks;
      const double estimate =
          times.compute > 0 ? plan_for(base->ranks).ranks.front().step_seconds : 0;
      times.compute = base->times.compute * shares * (estimate > 0 ? times.compute / estimate : 1);
      loading = base->times.loading;
      audio_seconds = base->audio_seconds_per_second * base->step_seconds * shares / base->ranks;
    }
    times.communication =
        plan::exposed_seconds(model.partition(plan.placement, ranks), measured.platform.type,
                              config.links.settled(*measured.card), times.compute,
                              std::max(plan.ranks.front().micro_batches, 1));
    times.waiting = times.compute * (point.imbalance - 1);
    // A loader thread assigns the next step while this one runs.
    const double assigning = (point.drawing_milliseconds + point.assignment_milliseconds) / 1000;
    times.loading = std::max(loading, assigning - times.compute);
    point.step_seconds = times.compute + times.communication + times.loading + times.waiting;
    point.audio_seconds_per_second = ranks * audio_seconds / point.step_seconds;
  }
  // A job so small that it must offload is slow, and would flatter all the others.
  auto base = std::ranges::find_if(
      points, [](const ProjectedPoint& point) { return !point.placement.offloaded; });
  if (base == points.end()) base = points.begin();
  for (ProjectedPoint& point : points)
    point.efficiency =
        point.audio_seconds_per_second / point.ranks / base->audio_seconds_per_second * base->ranks;
  if (points.empty() && measured.points.empty()) refuse("on {} ranks, {}", most_ranks, refusal);
  return points;
}

}  // namespace headroom::bench
