#include "train/replay.h"

#include <cmath>

#include "base/log.h"
#include "base/printable.h"
#include "checkpoint/retention.h"
#include "families/base_model.h"
#include "families/open_model.h"
#include "graph/runtime/inspection.h"
#include "interop/adapters.h"
#include "io/names.h"
#include "run/run_folder.h"
#include "run/saved_batch.h"
#include "run/shared_model.h"
#include "train/setup/learner.h"
#include "train/step/step.h"

namespace headroom::train {
namespace {

Json find_incident(const fs::path& run, int64_t number) {
  const fs::path file = run / "incidents.jsonl";
  if (!io::exists(file)) refuse("{}: there is no such file. Give a run folder.", file.string());
  Json found;
  int64_t count = 0;
  run::for_each_record(file, [&](const Json& record) {
    if (++count == number) found = record;
  });
  if (found.is_null()) {
    refuse("{}: there is no incident {}. They count from 1, and this run has {}.", file.string(),
           number, count);
  }
  if (!found.contains("batch")) {
    refuse("{}:{}: this batch was {}, so it was not saved. Replay an incident that has a `batch`.",
           file.string(), number, found.value("action", "not skipped"));
  }
  return found;
}

// The newest checkpoint from before the step; else the run's start, or its oldest checkpoint.
// Returns its name.
std::string load_nearest_weights(const fs::path& run, int64_t step, const Config& config,
                                 const graph::ParameterSet& parameters, graph::ModelState& state) {
  const std::vector<int64_t> saved = checkpoint::saved_steps(run);
  fs::path chosen = config.init;
  for (const int64_t each : saved) {
    if (each < step || (step > 1 && each == saved.front()))
      chosen = checkpoint::checkpoint_path(run, each);
  }
  if (chosen == config.init && config.model.lora) chosen = run / families::kBaseFolder;
  if (chosen.empty()) {
    checkpoint::initialize_weights(config.seed, parameters, {state});
    return "the initial ones";
  }
  interop::SavedModel model = chosen == config.init
                                  ? families::open_model(chosen)
                                  : families::open_unmerged(chosen, checkpoint::Weights::kLatest);
  checkpoint::load_weights(
      *interop::with_new_adapters(std::move(model.weights), parameters, config.seed), parameters,
      {state});
  return chosen.string();
}

ExitStatus run_batch(const TrainingGraph& training_graph, const Config& config,
                     const run::SharedModel& model, const data::Batch& saved, int64_t step) {
  const graph::ModelState& state = model.state();
  const nn::MicroBatch batch = plan::batch_of(plan::groups_of(saved));
  const int64_t budget = model.arena_limit();
  const std::optional<graph::Layout> layout = training_graph.planner.fit(batch.shape(), budget);
  if (!layout) {
    fmt::print("it needs {} of activations, and {} is left here\n",
               format_bytes(training_graph.planner.least_bytes(batch.shape())),
               format_bytes(budget));
    return ExitStatus::kFailed;
  }
  fmt::print("activations: {}, and {} at the least\n", format_bytes(layout->bytes()),
             format_bytes(training_graph.planner.least_bytes(batch.shape())));

  graph::Arena arena(state.device());
  graph::Execution execution(state, *layout, arena);
  training_graph.network->feed(execution, batch, step);
  // Use the lowest loss scale, since training skips no batch for an overflow that a lower scale
  // avoids.
  execution.scale_objectives(optim::LossScale(config.optimizer.loss_scale, state.type()).floor());
  std::optional<graph::NonFinite> fault;
  execution.run(step_key(config.seed, step), [&](int instruction) {
    if (!fault) fault = graph::find_non_finite(execution, instruction);
  });
  const std::vector<nn::UtteranceLoss> losses = training_graph.network->losses(execution, batch);
  bool sound = !fault;
  for (size_t i = 0; i < losses.size(); ++i) {
    const data::Utterance& utterance = saved.utterances[i];
    sound = sound && losses[i].used;
    fmt::print("{}: {:.2f} s, {} tokens, {}\n", printable(utterance.id), utterance.seconds,
               utterance.tokens.size(),
               losses[i].used ? fmt::format("loss {:.4f}", losses[i].loss) : "no alignment");
  }
  fmt::print("{}\n", fault ? describe(*fault, state.type()) : "every value was finite");
  return sound ? ExitStatus::kDone : ExitStatus::kFailed;
}

}  // namespace

ExitStatus replay(const comm::World& world, const fs::path& run, int64_t incident,
                  const std::vector<std::string>& overrides, const run::CardCheck& check) {
  Json record;
  data::Batch saved;
  Config config;
  world.together([&] {
    record = find_incident(run, incident);
    saved = run::load_batch(run / record.at("batch").get<std::string>());
    // Clear the run's memory limits, which were meant for its own ranks.
    std::vector<std::string> settings = {"memory.device=", "memory.host="};
    settings.insert(settings.end(), overrides.begin(), overrides.end());
    config = Recipe(run / "config.yaml", settings).config();
  });
  const int64_t step = record.at("step");

  const comm::Placement placement = comm::place(world, config.placement);
  config.features_on_device = Switch::kOn;  // It takes effect only if the batch has samples.
  const bool has_samples = !saved.utterances.empty() && !saved.utterances.front().samples.empty();
  const TrainingGraph training_graph(config, {placement.device->kind(), placement.type},
                                     has_samples);
  const graph::ParameterSet& parameters = training_graph.model->parameters;
  const std::array graphs = {&training_graph.network->graph()};
  for (const std::string& failure : check(world, placement, graphs, nullptr))
    log::warn("{}", failure);
  const run::SharedModel model(world, placement, config.memory, parameters, *graphs[0], true);
  std::string weights;
  world.together(
      [&] { weights = load_nearest_weights(run, step, config, parameters, model.state()); });

  ExitStatus status{};
  model.on_leader([&] {
    fmt::print("incident {}, step {}: {}\nweights: {}\n", incident, step,
               printable(record.value("message", "")), weights);
    status = run_batch(training_graph, config, model, saved, step);
  });
  world.broadcast(status);
  return status;
}

}  // namespace headroom::train
