#include "train/records/checkpointer.h"

#include "base/log.h"
#include "checkpoint/retention.h"
#include "io/names.h"
#include "train/records/io_failures.h"

namespace headroom::train {
namespace {

// A few failures are tolerated, since a disk may be full for a while. After that the run stops,
// because training without checkpoints wastes its time.
constexpr int kMostFailures = 3;

std::future<double> timed(bool on_thread, std::function<void()> work) {
  // With both launch policies, the work is deferred until it is awaited if no thread can be
  // started.
  return std::async(on_thread ? std::launch::async | std::launch::deferred : std::launch::deferred,
                    [work = std::move(work)] {
                      const Stopwatch stopwatch;
                      work();
                      return stopwatch.seconds();
                    });
}

}  // namespace

Checkpointer::Checkpointer(const Launch& launch, const RunInputs& inputs, const Learner& learner,
                           RunRecords& records, run::IncidentLog& incidents)
    : launch_(launch),
      inputs_(inputs),
      learner_(learner),
      world_(learner.world),
      records_(records),
      incidents_(incidents),
      saved_step_(inputs.resumed ? inputs.resumed->progress().step : -1),
      healthy_step_(inputs.resumed ? inputs.resumed->progress().health.healthy_step : 0) {
  // The pages are touched now, so that no save waits for them, and a lack of memory shows at the
  // start.
  try {
    copy_ = learner.state->device().allocate_host(learner.plan.checkpoint_copy);
    if (copy_.bytes() > 0) std::memset(copy_.data().address, 0, copy_.bytes());
  } catch (const OutOfMemory& error) {
    log::warn("{}, so training will wait for its checkpoints", error.what());
  }
}

bool Checkpointer::is_busy() const {
  return work_.valid() && work_.wait_for(std::chrono::seconds(0)) == std::future_status::timeout;
}

void Checkpointer::start_saving(const checkpoint::Progress& progress, bool is_result) {
  const Stopwatch stall;
  finish();
  if (saved_step_ == progress.step) return;
  begin(progress, !world_.any(copy_.bytes() == 0));
  is_result_ = is_result;
  times_.stall = stall.seconds();
  while (!in_background_ && stage_ != Stage::kIdle) advance();
}

void Checkpointer::save(const checkpoint::Progress& progress) {
  finish();
  if (saved_step_ == progress.step) return;
  begin(progress, false);
  try {
    while (stage_ != Stage::kIdle) end_stage();
  } catch (const comm::SharedError& error) {
    abandon(error, true);
  }
}

void Checkpointer::advance() {
  try {
    if (stage_ != Stage::kIdle) end_stage();
  } catch (const comm::SharedError& error) {
    abandon(error, ++failures_ == kMostFailures || is_result_);
  }
}

void Checkpointer::begin(const checkpoint::Progress& progress, bool in_background) {
  comm::heartbeat::enter(comm::heartbeat::Phase::kSaving);
  world_.on_leader([&] {
    try {
      launch_.require_folder();
    } catch (const IoError&) {  // NOLINT(bugprone-empty-catch): publish() asks again.
    }
  });
  checkpoint::Writer writer(world_.rank(), world_.size(),
                            {*inputs_.tokenizer, learner_.partition, learner_.mesh.seats.rank(),
                             *learner_.state, *learner_.optimizer, learner_.frozen},
                            settings_of(inputs_.config), progress);
  if (in_background) writer.copy_to(copy_);
  saving_step_ = progress.step;
  healthy_step_ = progress.health.healthy_step;
  stage_ = Stage::kWriting;
  in_background_ = in_background;
  times_ = {};
  since_save_ = {};
  work_ = timed(in_background,
                [writer = std::move(writer), folder = unfinished()] { writer.write(folder); });
}

void Checkpointer::end_stage() {
  comm::heartbeat::enter(comm::heartbeat::Phase::kSaving);
  const Stopwatch stall;
  together_with_files(world_, [&] {
    if (work_.valid()) times_.write += work_.get();
    records_.flush();
  });
  if (stage_ == Stage::kWriting) {
    stage_ = Stage::kPublishing;
    if (world_.leads()) work_ = timed(in_background_, [this] { publish(); });
    times_.stall += stall.seconds();
    return;
  }
  times_.stall += stall.seconds();
  Times most;
  for (const Times& each : world_.collect(times_))
    most = {std::max(most.stall, each.stall), std::max(most.write, each.write)};
  world_.broadcast(most);
  stage_ = Stage::kIdle;
  saved_step_ = saving_step_;
  failures_ = 0;
  last_save_seconds_ = most.write;
  records_.add_save({{"step", saved_step_},
                     {"background", in_background_},
                     {"stall_seconds", most.stall},
                     {"write_seconds", most.write}});
}

fs::path Checkpointer::unfinished() const {
  return checkpoint::unfinished_path(launch_.run(), saving_step_, launch_.id());
}

void Checkpointer::publish() const {
  records_.sync();
  // If the run folder is removed after this check, the rename below fails too.
  launch_.require_folder();
  const fs::path path = checkpoint::checkpoint_path(launch_.run(), saving_step_);
  // An earlier attempt may have renamed the folder, and failed only to flush the new name to disk.
  if (io::exists(path)) {
    sync_to_disk(path.parent_path());
  } else {
    rename_durably(unfinished(), path);
  }
  tidy();
}

void Checkpointer::tidy() const {
  try {
    std::set<int64_t> spare = records_.best().mark();
    spare.insert(checkpoint::newest_up_to(launch_.run(), healthy_step_));
    checkpoint::prune(launch_.run(), inputs_.config.keep_checkpoints, spare);
  } catch (const IoError& error) {
    log::warn("cannot remove an old checkpoint: {}", error.what());
  }
}

void Checkpointer::abandon(const comm::SharedError& error, bool stops) {
  stage_ = Stage::kIdle;
  if (spoils_state(error)) throw error;
  const std::string message = fmt::format(
      "the checkpoint of step {} was not saved{}: {}", saving_step_,
      saved_step_ > 0 ? fmt::format(", and that of step {} stays the newest", saved_step_) : "",
      error.what());
  if (world_.leads()) {
    io::discard(unfinished());
    incidents_.record(saving_step_, {"checkpoint", stops ? "stopped" : "retried", message});
  }
  incidents_.flush();
  const bool may_pass = error.status() == ExitStatus::kFault;
  if (stops) throw comm::SharedError(may_pass ? ExitStatus::kFault : ExitStatus::kFailed, message);
}

}  // namespace headroom::train
