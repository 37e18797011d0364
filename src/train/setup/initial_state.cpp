#include "train/setup/initial_state.h"

#include "base/log.h"
#include "checkpoint/retention.h"
#include "cluster/agreement.h"
#include "comm/heartbeat.h"
#include "families/base_model.h"
#include "interop/adapters.h"

namespace headroom::train {
namespace {

// Collective.
uint64_t keep_base(const comm::World& world, const Start& start,
                   const formats::TensorSource& weights, const fs::path& run) {
  uint64_t fingerprint = 0;
  world.patiently([&] {
    if (!world.leads()) return;
    // A checkpoint of an earlier start may belong to the base that is about to be replaced.
    if (!start.resumed) checkpoint::prune(run, 0, {});
    fingerprint = families::store_base(run, start.config.model, start.config.features,
                                       *start.tokenizer, weights);
  });
  world.broadcast(fingerprint);
  return fingerprint;
}

// Collective.
void load_model(std::unique_ptr<formats::TensorSource> weights, const Config& config,
                Learner& learner) {
  const graph::ParameterSet& parameters = learner.training_graph.model->parameters;
  const checkpoint::Destination destination{*learner.state, learner.optimizer.get(),
                                            &learner.frozen};
  uint64_t fingerprint = 0;
  learner.world.together([&] {
    if (!weights) return checkpoint::initialize_weights(config.seed, parameters, destination);
    weights = interop::with_new_adapters(std::move(weights), parameters, config.seed);
    fingerprint = checkpoint::load_weights(*weights, parameters, destination);
  });
  cluster::require_same_contents(learner.world, fingerprint, "weights in model.init");
}

}  // namespace

std::optional<uint64_t> load_initial_state(Start& start, Learner& learner, const fs::path& run,
                                           int64_t last_step) {
  comm::heartbeat::enter(comm::heartbeat::Phase::kPreparing);
  const comm::World& world = learner.world;
  const Config& config = start.config;
  if (!start.resumed) {
    std::optional<uint64_t> base;
    if (start.initial_weights) log::info("starting from {}", start.initial_weights->origin());
    if (config.model.lora) base = keep_base(world, start, *start.initial_weights, run);
    load_model(std::move(start.initial_weights), config, learner);
    return base;
  }

  log::info("resuming from {}", start.resumed->origin());
  if (start.base_weights) {
    bool is_lost = false;
    world.on_leader([&] { is_lost = !families::has_own_base(*start.resumed); });
    world.broadcast(is_lost);
    if (is_lost) keep_base(world, start, *start.base_weights, run);
    load_model(std::move(start.base_weights), config, learner);
  }
  const checkpoint::Progress& progress = start.resumed->progress();
  const bool keeps_average = config.optimizer.average.continues(
      configured<Config>(start.resumed->config()).optimizer.average, progress.step, last_step);
  checkpoint::resume(world, *start.resumed, learner.holdings(), keeps_average);
  return progress.base_fingerprint;
}

}  // namespace headroom::train
