#include "train/training.h"

#include "base/log.h"

#include "checkpoint/retention.h"

#include "cluster/stop_requests.h"
#include "device/host.h"
#include "io/names.h"
#include "train/records/io_failures.h"
#include "train/records/progress.h"
#include "train/records/rank_record.h"
#include "train/records/validator.h"
#include "train/safeguards.h"
#include "train/setup/checks/preflight.h"
#include "train/setup/initial_state.h"
#include "train/step/batch_feed.h"

namespace headroom::train {
namespace {

namespace heartbeat = comm::heartbeat;
using cluster::StopReason;

// Weights that make every batch fail will not heal.
constexpr int kMostStepsWithoutUpdate = 20;
// Batch scripts look for this file, because a launcher can exit with status 0 although the run has
// not finished.
constexpr const char* kFinishedFile = "finished";

bool is_due(int64_t step, int64_t interval) { return interval > 0 && step % interval == 0; }
bool stop_is_requested() { return cluster::stop_requested() != StopReason::kNone; }

// Constructs an object on all ranks. An error on any rank is thrown on all of them.
template <class Made, class... Arguments>
std::unique_ptr<Made> make_together(const comm::World& world, Arguments&&... arguments) {
  std::unique_ptr<Made> made;
  world.together([&] { made = std::make_unique<Made>(std::forward<Arguments>(arguments)...); });
  return made;
}

// Collective. Returns a sentence for each fast path that failed on this rank.
std::vector<std::string> check_card(const comm::World& world, const RunInputs& inputs,
                                    const comm::Placement& placement, const run::CardCheck& check) {
  if (placement.device->kind() != DeviceKind::kCuda) return {};
  const Config& config = inputs.config;
  const graph::Platform platform{placement.device->kind(), placement.type};
  const auto training_graph =
      make_together<TrainingGraph>(world, config, platform, inputs.workload().is_waveforms);
  std::vector<const graph::Graph*> graphs = {&training_graph->network->graph()};
  std::unique_ptr<const nn::Network> validation;
  if (inputs.validation) {
    const data::Corpus& corpus = *inputs.validation->corpus;
    // The plan is not made yet, and sharded weights need the most ops.
    validation = infer::Evaluator::network_for(
        *training_graph->model, *inputs.tokenizer,
        validation_options(config, corpus.size(), corpus.total_seconds(), world.size() > 1));
    graphs.push_back(&validation->graph());
  }
  return check(world, placement, graphs, &config.optimizer);
}

// After such a change, the past losses are not comparable with the new ones.
bool changes_the_loss(const Settings& before, const Settings& after) {
  return std::ranges::any_of(differences(before, after), [](std::string_view change) {
    return change.starts_with("loss.") || change.starts_with("augment.") ||
           change.starts_with("model.dropout.") || change.starts_with("model.lora.") ||
           change.starts_with("model.masking.");
  });
}

// What has already happened in this launch, before this attempt at training.
struct Prelude {
  std::vector<std::string> failed_paths;
  int corruptions = 0;
};

class Training {
 public:
  Training(const comm::World& world, Launch& launch, RunInputs& inputs,
           const comm::Placement& placement, const Prelude& prelude)
      : world_(world),
        launch_(launch),
        inputs_(inputs),
        config_(inputs.config),
        run_(launch.run()),
        learner_(world, config_, placement, inputs.workload()),
        progress_(inputs.resumed
                      ? inputs.resumed->progress()
                      : checkpoint::Progress{.data_fingerprint = inputs.fingerprint,
                                             .init_fingerprint = inputs.init_fingerprint}),
        feed_(inputs, learner_, placement.threads, progress_.step + 1),
        drills_(make_together<Drills>(world, config_.drills, world.rank(), world.size(),
                                      learner_.plan.placement.shards_weights(), run_ / "drills")),
        stragglers_(world.size(), config_.cluster.straggler_seconds()),
        ranks_(learner_, run_, feed_.last_step()) {
    if (prelude.corruptions == 0) announce();
    progress_.base_fingerprint = load_initial_state(inputs, learner_, run_, feed_.last_step());
    if (inputs.resumed && changes_the_loss(inputs.resumed->config(), settings_of(config_)))
      progress_.health = {.healthy_step = progress_.health.healthy_step};
    open_records(prelude);
    safeguards_ = std::make_unique<Safeguards>(config_, run_, learner_, progress_, *checkpointer_,
                                               *records_, *incidents_, prelude.corruptions);
    if (inputs.validation) {
      validator_ = std::make_unique<Validator>(config_, *inputs.validation, *inputs.tokenizer,
                                               learner_, *records_, *incidents_);
    }
  }

  ExitStatus run() {
    const int64_t last_step = feed_.last_step();
    // A run may have ended before the validation of the step that it saved.
    bool unvalidated = !inputs_.resumed || records_->newest_validation() < progress_.step;
    world_.broadcast(unvalidated);
    const Validation first = unvalidated ? validate_if_due() : Validation::kDone;
    if (first == Validation::kInterrupted) return pause();
    world_.on_leader([&] { checkpointer_->tidy(); });
    if (first == Validation::kBest) start_saving(first);

    ProgressLine line(progress_.step + 1, last_step);
    while (progress_.step < last_step) {
      const StepResult result = take_step();
      const int64_t step = progress_.step;
      if (step == last_step) progress_.health.healthy_step = step;  // No later loss can confirm it.
      line.update(step, feed_.epoch_at(step), result);
      if (!result.notices.saving) checkpointer_->advance();
      if (result.notices.pause && (step < last_step || validation_is_due())) return pause();
      const Validation validation = validate_if_due();
      if (validation == Validation::kInterrupted) return pause();
      if (step == last_step) break;
      if (step == config_.stop_after) return pause();
      if (validation == Validation::kBest || result.notices.save ||
          is_due(step, config_.checkpoint_every_steps))
        start_saving(validation);
    }
    save();
    incidents_->flush();
    world_.on_leader([&] {
      launch_.require_folder();
      records_->finish(progress_.step);
      incidents_->sync();
      ranks_.finish();
      records_->best().mark();  // The saves only warn if this fails, so it is repeated here.
      write_file(run_ / kFinishedFile, fmt::format("{}\n", progress_.step));
    });
    summarize("finished");
    return ExitStatus::kDone;
  }

 private:
  using Validation = Validator::Outcome;

  void announce() const {
    const Listing training(*inputs_.training, config_.weights);
    std::optional<Listing> validation;
    if (inputs_.validation) validation.emplace(*inputs_.validation->corpus);
    const Listing* const validated = validation ? &*validation : nullptr;
    std::optional<DataFindings> data;
    if (!inputs_.resumed)
      data.emplace(world_, config_, training, validated, inputs_.tokenizer.get());
    world_.patiently([&] {
      if (!world_.leads()) return;
      announce(Preflight({config_, learner_.training_graph, learner_.plan, inputs_.workload(),
                          &training, validated, inputs_.tokenizer.get(), data ? &*data : nullptr}));
    });
  }

  void announce(const Preflight& found) const {
    log::info("{}{}", found.length,
              progress_.step > 0 ? fmt::format(" {} steps are done.", progress_.step) : "");
    if (!found.note.empty()) log::info("{}", found.note);
    for (const std::string& warning : found.warnings) log::warn("{}", warning);
    if (!found.refusal.empty()) refuse("{}", found.refusal);
  }

  // Whether its checkpoint is among the checkpoint.keep with which the run will end.
  bool is_kept(int64_t step) const {
    const int64_t every = config_.checkpoint_every_steps;
    return every > 0 &&
           (feed_.last_step() - 1) / every - step / every + 1 < config_.keep_checkpoints;
  }

  void open_records(const Prelude& prelude) {
    // A run that starts afresh keeps nothing of an earlier start, not even its step 0.
    if (!inputs_.resumed) world_.on_leader([&] { checkpoint::prune(run_, 0, {}); });
    records_ = make_together<RunRecords>(world_, world_, run_,
                                         inputs_.resumed ? progress_.step : -1, config_.log_batches,
                                         learner_.training_graph.model->metric_names());
    incidents_ = make_together<run::IncidentLog>(world_, world_, run_);
    checkpointer_ =
        make_together<Checkpointer>(world_, launch_, inputs_, learner_, *records_, *incidents_);
    world_.on_leader([&] {
      write_file(run_ / "config.yaml", to_yaml(settings_of(config_)));
      io::remove(run_ / kFinishedFile);
      for (const std::string& damage : inputs_.damage)
        incidents_->record(progress_.step, {"checkpoint", "resumed", damage});
      if (records_->furthest_step() <= progress_.step || !inputs_.damage.empty() ||
          prelude.corruptions > 0)
        return;
      incidents_->record(
          records_->furthest_step(),
          {"interrupted", "resumed",
           fmt::format("the run had got this far, but ended unsaved; repeating it from step {}",
                       progress_.step + 1)});
    });
    for (const std::string& failure : prelude.failed_paths)
      incidents_->record(progress_.step, {"kernel", "replaced", failure});
    incidents_->flush();
  }

  StepResult take_step() {
    const Stopwatch stopwatch;
    const int64_t step = progress_.step + 1;
    heartbeat::enter_step(step);
    heartbeat::enter(heartbeat::Phase::kLoading);
    const run::IncidentSink report = [&](const run::Incident& incident) {
      incidents_->record(step, incident);
    };
    const optim::Optimizer& optimizer = *learner_.optimizer;
    drills_->before(step, learner_.state->device(),
                    optimizer.owned().empty() ? Pointer{}
                                              : optimizer.address(optim::Optimizer::Slot::kMaster,
                                                                  optimizer.owned().front().first));
    const BatchFeed::Delivery delivery = feed_.next(report);
    const StepRequest request{.step = step,
                              .seed = static_cast<uint64_t>(config_.seed),
                              .learning_rate = config_.schedule.rate(
                                  step, feed_.last_step(), learner_.training_graph.model->width(),
                                  feed_.epoch_at(step - 1)),
                              .wants_stop = delivery.failure != nullptr,
                              .lost_seconds = delivery.lost_seconds,
                              .loading_seconds = stopwatch.seconds(),
                              .notices = [this] { return notices(); }};
    const StepResult result = run_step(learner_, request, delivery.batch, *drills_, report);
    if (result.updated && config_.optimizer.average.is_due(step, feed_.last_step()))
      learner_.optimizer->add_to_average();
    const double seconds = stopwatch.seconds();
    if (result.notices.incidents) incidents_->flush();
    report_stragglers(step, result);
    // Non-finite values may come from a flipped bit, so check for corruption at once. A rollback
    // then repeats the step, and its audio is not skipped.
    if (result.met_non_finite || is_due(step, config_.verify_every_steps)) safeguards_->verify();
    if (result.stopped) {
      save();
      world_.together([&] {
        if (delivery.failure) std::rethrow_exception(delivery.failure);
      });
      stop(fmt::format("step {} ran out of memory, and memory.on_oom is stop. Set it to retry",
                       step));
    }

    progress_.step = step;
    progress_.skipped_seconds += result.skipped_seconds;
    records_->add_step(step, result, request.learning_rate, seconds);
    ranks_.add_step(step, result);
    if (config_.log_batches) records_->add_batch(step, delivery.batch);
    // A save under way must end before the last one can begin.
    launch_.set_stopping_seconds(seconds + 2 * checkpointer_->last_save_seconds());
    stop_if_hopeless(result);
    return result;
  }

  Notices notices() {
    const double minutes = config_.checkpoint_every_minutes;
    return {.incidents = incidents_->has_pending(),
            .save = minutes > 0 && checkpointer_->seconds_since_save() >= 60 * minutes,
            .saving = checkpointer_->is_busy(),
            .pause = stop_is_requested()};
  }

  void start_saving(Validation validation) {
    safeguards_->verify();
    checkpointer_->start_saving(progress_,
                                validation == Validation::kBest || is_kept(progress_.step));
  }

  void save() {
    if (progress_.step == 0) return checkpointer_->finish();  // Nothing has been learned.
    safeguards_->verify();
    checkpointer_->save(progress_);
  }

  // Only rank 0 has the timings.
  void report_stragglers(int64_t step, const StepResult& result) {
    for (const cluster::Stragglers::Finding& finding : stragglers_.after_step(result.timings)) {
      incidents_->record_for(
          finding.rank, step,
          {"slow", "reported",
           fmt::format("rank {} ({}) has taken {:.1f} times as long as its peers for {} "
                       "steps, and they wait for it. Check its GPU's clocks, its cores and "
                       "what else runs there",
                       finding.rank, ranks_.host_of(finding.rank), finding.slowdown,
                       finding.steps)});
    }
  }

  void stop_if_hopeless(const StepResult& result) {
    steps_without_update_ = result.updated ? 0 : steps_without_update_ + 1;
    const bool skipped_too_much =
        result.skipped_seconds > 0 && skipped_share() > config_.memory.max_skipped;
    safeguards_->stop_if_diverged(
        result, progress_.step == feed_.last_step(),
        skipped_too_much || steps_without_update_ == kMostStepsWithoutUpdate);
    if (skipped_too_much) {
      stop(
          fmt::format("more of the run's audio was skipped than memory.max_skipped={} allows. Mend "
                      "the cause, or raise it",
                      config_.memory.max_skipped));
    }
    if (steps_without_update_ == kMostStepsWithoutUpdate) {
      stop(fmt::format(
          "{} steps in a row had nothing left to learn from. Mend the cause; if the model "
          "has diverged, lower the learning rate",
          kMostStepsWithoutUpdate));
    }
  }

  bool validation_is_due() const {
    if (!validator_) return false;
    if (progress_.step == 0) return !config_.init.empty();
    return progress_.step == feed_.last_step() ||
           is_due(progress_.step, config_.validate_every_steps);
  }

  Validation validate_if_due() {
    if (!validation_is_due()) return Validation::kDone;
    swap_average();
    try {
      const Validation outcome = validator_->validate(progress_.step);
      swap_average();
      return outcome;
    } catch (const comm::SharedError& error) {
      if (spoils_state(error)) throw;
      swap_average();
      save();
      throw;
    }
  }

  // Once an average has begun, it is the model that people will use, so validation scores it.
  void swap_average() {
    if (learner_.optimizer->averaged > 0) learner_.optimizer->swap_average(*learner_.mesh.within);
  }

  // The share is capped at 1, because augmentation can make the skipped audio longer than the
  // original.
  double skipped_share() const {
    const double planned = feed_.epoch_at(feed_.last_step()) * inputs_.training->total_seconds();
    return std::min(progress_.skipped_seconds / planned, 1.0);
  }

  void summarize(std::string_view how) {
    ranks_.write();
    log::info("{} at step {}, after {}; the model is in {}", how, progress_.step,
              format_duration(since_start_.seconds()), run_.string());
    log::info("skipped {:.1f} s of audio, {:.2f}% of the run's; incidents: {}{}",
              progress_.skipped_seconds, 100 * skipped_share(), incidents_->count(),
              incidents_->count() > 0 ? ", in " + (run_ / "incidents.jsonl").string() : "");
    if (validator_) world_.on_leader([&] { validator_->summarize(run_); });
  }

  ExitStatus pause() {
    const std::vector<StopReason> reasons = world_.collect(cluster::stop_requested());
    const auto first = std::find_if(reasons.begin(), reasons.end(),
                                    [](StopReason reason) { return reason != StopReason::kNone; });
    log::info("{}; saving. Run the same command to go on",
              first == reasons.end()
                  ? "train.stop_after is reached"
                  : fmt::format("{} on rank {}", describe(*first), first - reasons.begin()));
    save();
    summarize("stopped");
    return ExitStatus::kStoppedEarly;
  }

  // The weights are those of the last commit, so they are worth keeping.
  [[noreturn]] void stop(std::string_view why) {
    save();
    summarize("stopped");
    throw comm::SharedError(ExitStatus::kFailed,
                            fmt::format("{}, and run the same command to go on.", why));
  }

  comm::World world_;
  Launch& launch_;
  const RunInputs& inputs_;
  const Config& config_;
  const fs::path& run_;
  Learner learner_;
  checkpoint::Progress progress_;
  BatchFeed feed_;
  std::unique_ptr<Drills> drills_;
  cluster::Stragglers stragglers_;
  RankRecord ranks_;
  std::unique_ptr<RunRecords> records_;
  std::unique_ptr<run::IncidentLog> incidents_;
  std::unique_ptr<Checkpointer> checkpointer_;
  std::unique_ptr<Safeguards> safeguards_;
  std::unique_ptr<Validator> validator_;  // Null without data.valid.
  Stopwatch since_start_;
  int steps_without_update_ = 0;
};

ExitStatus train_in(Launch& launch, const comm::World& world, const Recipe& recipe,
                    const run::CardCheck& check) {
  const fs::path& run = launch.run();
  const comm::Placement placement = comm::place(world, recipe.config().placement);
  for (Prelude prelude;; prelude = {.corruptions = prelude.corruptions + 1}) {
    RunInputs inputs = [&] {
      const cluster::NothingToSave preparing;
      return RunInputs(world, recipe, run, placement.threads);
    }();
    prelude.failed_paths = check_card(world, inputs, placement, check);
    Training training(world, launch, inputs, placement, prelude);
    try {
      ExitStatus status{};
      world.abort_on_own_error([&] { status = training.run(); });
      return status;
    } catch (const GoBack&) {
      continue;
    }
  }
}

}  // namespace

ExitStatus train(const comm::World& world, const Recipe& recipe, const fs::path& run,
                 const run::CardCheck& check) {
  world.together([&] { check_recipe(recipe.config()); });
  Launch launch(world, recipe.config(), run);
  return recording_io_errors(world, launch, [&] { return train_in(launch, world, recipe, check); });
}

}  // namespace headroom::train
