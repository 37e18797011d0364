#include "bench/timed_steps.h"

#include "base/log.h"
#include "base/stopwatch.h"
#include "bench/synthetic.h"
#include "run/incident_log.h"
#include "selftest/start_check.h"

namespace headroom::bench {
namespace {

constexpr int kWarmUpSteps = 2;

train::Config for_timing(train::Config config, const train::RunInputs* inputs) {
  if (inputs == nullptr) config.model.vocabulary = config.assumed_vocabulary();
  config.steps = std::numeric_limits<int>::max();
  return config;
}

// A card that computes wrongly is not worth timing.
const comm::Placement* checked(const comm::World& world, const train::Config& config,
                               const comm::Placement& placement) {
  const train::TrainingGraph training_graph(config, {placement.device->kind(), placement.type},
                                            true);
  const std::array graphs = {&training_graph.network->graph()};
  for (const std::string& failure :
       selftest::check_at_start(world, placement, graphs, &config.optimizer))
    log::warn("{}", failure);
  return &placement;
}

}  // namespace

TimedSteps::TimedSteps(const comm::World& world, train::Config config,
                       const comm::Placement& placement, train::RunInputs* inputs)
    : config_(for_timing(std::move(config), inputs)),
      watchdog_(world.rank(), config_.cluster.timeout_seconds),
      learner_(world, config_, *checked(world, config_, placement),
               inputs != nullptr ? inputs->workload() : synthetic_workload(config_)) {
  checkpoint::initialize_weights(config_.seed, learner_.training_graph.model->parameters,
                                 {*learner_.state, learner_.optimizer.get()});
  if (inputs != nullptr) {
    inputs->config = config_;
    feed_.emplace(*inputs, learner_, placement.threads, 1);
  }
  while (step_ < kWarmUpSteps) next();
}

TimedSteps::Step TimedSteps::next() {
  const comm::World& world = learner_.world;
  Device& device = learner_.state->device();
  const auto report = [](const run::Incident& incident) { log::warn("{}", describe(incident)); };
  ++step_;
  if (!feed_) {
    synthetic_ = synthetic_batch(config_, learner_, step_);
    world.together([&] { device.synchronize(); });
  }
  const Stopwatch stopwatch;
  const data::Batch* batch = &synthetic_;
  train::StepResult result;
  world.abort_on_own_error([&] {
    if (feed_) {
      const train::BatchFeed::Delivery delivery = feed_->next(report);
      if (delivery.failure) std::rethrow_exception(delivery.failure);
      batch = &delivery.batch;
    }
    train::Drills no_drills;
    result = run_step(learner_,
                      {.step = step_,
                       .seed = static_cast<uint64_t>(config_.seed),
                       .learning_rate = 1e-5,
                       .loading_seconds = stopwatch.seconds()},
                      *batch, no_drills, report);
    const Stopwatch updating;
    device.synchronize();
    result.times.compute += updating.seconds();
  });
  if (!result.updated) throw comm::SharedError(ExitStatus::kFailed, "a step had no update to time");
  return {std::move(result), stopwatch.seconds(), *batch};
}

}  // namespace headroom::bench
