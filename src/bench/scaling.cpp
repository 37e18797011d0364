#include "bench/scaling.h"

#include <random>

#include "base/log.h"
#include "base/progress_bar.h"
#include "bench/benchmarks.h"
#include "bench/timed_steps.h"
#include "comm/watchdog.h"

namespace headroom::bench {
namespace {

constexpr int64_t kSampledDurations = 100'000;

// Data is imported into the working directory, which unlike /tmp the nodes share.
class Data {
 public:
  Data(const comm::World& world, const train::Recipe& recipe, int threads) : world_(world) {
    std::string name = fmt::format("headroom-bench-{:08x}", std::random_device()());
    world.broadcast(name);
    folder_ = name;
    try {
      inputs = std::make_unique<train::RunInputs>(world, recipe, folder_, threads);
    } catch (...) {
      remove();
      throw;
    }
  }
  ~Data() { remove(); }
  Data(const Data&) = delete;
  Data& operator=(const Data&) = delete;

  std::unique_ptr<train::RunInputs> inputs;

 private:
  void remove() const {
    std::error_code ignored;
    if (world_.leads()) fs::remove_all(folder_, ignored);
  }

  comm::World world_;
  fs::path folder_;
};

// Picks the round with the median throughput, so that all reported times come from one round.
ScalingPoint point_of(std::vector<ScalingPoint> rounds) {
  std::sort(rounds.begin(), rounds.end(), [](const ScalingPoint& a, const ScalingPoint& b) {
    return a.audio_seconds_per_second < b.audio_seconds_per_second;
  });
  return rounds[(rounds.size() - 1) / 2];
}

ScalingPoint time_round(TimedSteps& run, ScalingPoint point, int steps) {
  double audio_seconds = 0;
  for (int i = 0; i < steps; ++i) {
    const TimedSteps::Step step = run.next();
    audio_seconds += step.result.audio_seconds;
    point.step_seconds += step.seconds / steps;
    for (const auto part : {&train::StepTimes::compute, &train::StepTimes::communication,
                            &train::StepTimes::loading, &train::StepTimes::waiting}) {
      point.times.*part += step.result.times.*part / steps;
    }
    point.micro_batches = std::max(point.micro_batches, step.result.micro_batches);
  }
  point.audio_seconds_per_second = audio_seconds / steps / point.step_seconds;
  point.placement = run.learner().plan.placement;
  return point;
}

}  // namespace

std::vector<int> doublings(int most) {
  std::vector<int> counts;
  for (int count = 1; count < most; count *= 2) counts.push_back(count);
  counts.push_back(most);
  return counts;
}

train::Config weakly_scaled(train::Config config, int ranks) {
  config.batch_seconds *= ranks;
  config.groups *= ranks;
  return config;
}

Scaling measure_scaling(const comm::World& world, const train::Recipe& recipe,
                        const ScalingOptions& options) {
  train::Config base;
  world.together([&] {
    base = recipe.settled();
    if (base.memory.device.size() > 1 || base.memory.host.size() > 1)
      refuse("scaling compares equal ranks. Give memory.device and memory.host one size each.");
  });
  comm::heartbeat::enter(comm::heartbeat::Phase::kPreparing);
  const comm::Watchdog watchdog(world.rank(), base.cluster.timeout_seconds);
  const comm::Placement placement = comm::place(world, base.placement);
  Scaling scaling{.device = placement.device->name(),
                  .threads = placement.threads,
                  .platform = {placement.device->kind(), placement.type},
                  .card = &placement.device->card()};
  std::optional<Data> data;
  train::RunInputs* inputs = nullptr;
  if (!base.train_data.empty()) {
    inputs = data.emplace(world, recipe, placement.threads).inputs.get();
    const int groups = base.groups;
    base = inputs->config;
    base.groups = groups;
    const data::Corpus& corpus = *inputs->training;
    for (int64_t i = 0; i < corpus.size(); i += ceil_div(corpus.size(), kSampledDurations))
      scaling.durations.push_back(corpus.seconds(i) *
                                  (inputs->augmenter ? inputs->augmenter->trimmed_frames(i) /
                                                           static_cast<double>(corpus.frames(i))
                                                     : 1));
  }

  std::vector<ScalingPoint> wanted = {{.weak = options.weak, .ranks = 1}};
  for (const bool weak : {true, false}) {
    for (const int ranks : doublings(world.size())) {
      if (ranks > 1 && (weak ? options.weak : options.strong)) wanted.push_back({weak, ranks});
    }
  }
  std::vector<std::vector<ScalingPoint>> rounds(wanted.size());
  std::vector<bool> is_refused(wanted.size());
  ProgressBar bar;
  for (int round = 1; round <= options.rounds; ++round) {
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (is_refused[i]) continue;
      const ScalingPoint& point = wanted[i];
      bar.show(static_cast<double>((round - 1) * wanted.size() + i) /
                   static_cast<double>(options.rounds * wanted.size()),
               fmt::format("round {} of {}: {} scaling on {} of {} ranks", round, options.rounds,
                           point.weak ? "weak" : "strong", point.ranks, world.size()));
      const train::Config config = point.weak ? weakly_scaled(base, point.ranks) : base;
      const auto measure = [&](const comm::World& part) {
        TimedSteps run(part, config, placement, inputs);
        scaling.parameters = run.learner().training_graph.model->parameters.count();
        scaling.limits = run.learner().plan.ranks.front().limits;
        rounds[i].push_back(time_round(run, point, options.steps));
      };
      try {
        world.on_first(point.ranks, measure);
      } catch (const comm::SharedError& error) {
        if (error.status() != ExitStatus::kRefused || point.ranks == world.size() || round > 1)
          throw;
        is_refused[i] = true;
        log::info("leaving out {} ranks: {}", point.ranks, error.what());
      }
    }
  }
  if (!world.leads()) return scaling;
  std::erase_if(rounds, [](const std::vector<ScalingPoint>& timed) { return timed.empty(); });

  for (const std::vector<ScalingPoint>& timed : rounds) {
    std::vector<double> efficiencies(timed.size());
    for (size_t round = 0; round < timed.size(); ++round) {
      efficiencies[round] = timed[round].audio_seconds_per_second / timed[round].ranks /
                            rounds.front()[round].audio_seconds_per_second *
                            rounds.front()[round].ranks;
    }
    scaling.points.emplace_back(point_of(timed)).efficiency = median(efficiencies);
  }
  return scaling;
}

}  // namespace headroom::bench
