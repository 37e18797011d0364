#include "train/safeguards.h"

#include "base/outcome.h"
#include "checkpoint/retention.h"
#include "device/host.h"

namespace headroom::train {
namespace {

// The limit for one launch. Hardware that corrupts the weights this often will go on doing so.
constexpr int kMostCorruptions = 3;

}  // namespace

Safeguards::Safeguards(const Config& config, const fs::path& run, const Learner& learner,
                       checkpoint::Progress& progress, Checkpointer& checkpointer,
                       RunRecords& records, run::IncidentLog& incidents, int corruptions)
    : run_(run),
      learner_(learner),
      progress_(progress),
      checkpointer_(checkpointer),
      records_(records),
      incidents_(incidents),
      corruptions_(corruptions),
      corruption_(learner, config.verify_every_steps > 0),
      divergence_(config.divergence_factor, progress.health) {}

void Safeguards::verify() {
  const std::optional<Corruption> found = corruption_.compare_ranks();
  if (!found) return;
  checkpointer_.finish();
  const int rank = learner_.world.rank();
  const bool gives_up = corruptions_ + 1 == kMostCorruptions;
  const std::string message =
      found->description +
      (gives_up ? fmt::format(". That is {} times since this start", kMostCorruptions)
                : "; going back to the last verified state");
  if (rank == (found->blamed.empty() ? 0 : found->blamed.front())) {
    incidents_.record(comm::heartbeat::read().step,
                      {"corruption", gives_up ? "stopped" : "resumed", message});
  }
  incidents_.flush();
  if (!gives_up) throw GoBack{};
  if (std::ranges::count(found->blamed, rank) > 0) outcome::blame(host::name());
  throw comm::SharedError(ExitStatus::kFault,
                          message + ". Leave such hosts out, and run the same command to go on.");
}

void Safeguards::stop_if_diverged(const StepResult& result, bool is_last_step, bool must_stop) {
  if (result.updated || result.met_non_finite)
    divergence_.add(progress_.step, result.updated ? result.loss : INFINITY);
  const bool stops_for_bad_values = must_stop && divergence_.is_suspect() && result.met_non_finite;
  if (!divergence_.has_diverged(is_last_step) && !stops_for_bad_values) return;

  verify();  // A flipped bit can look like divergence, and has a better remedy.
  checkpointer_.finish();
  std::string message;
  learner_.world.on_leader([&] {
    const int64_t kept = checkpoint::newest_up_to(run_, progress_.health.healthy_step);
    message = fmt::format(
        "the run has diverged: its loss is {}, and has stayed above {:.4g} since about step {}. "
        "Lower schedule.learning_rate, and run the same command to {}. If such losses are meant, "
        "set train.divergence_factor=0",
        result.updated ? fmt::format("{:.4g}", result.loss) : "not finite",
        divergence_.limit().value_or(0), progress_.health.healthy_step + 2,
        kept > 0 ? fmt::format("go on from the healthy checkpoint of step {}", kept)
                 : "start again");
    checkpoint::set_aside_after(run_, kept);
    records_.best().mark();
    incidents_.record(progress_.step, {"divergence", "stopped", message});
  });
  incidents_.flush();
  throw comm::SharedError(ExitStatus::kFailed, message + ".");
}

}  // namespace headroom::train
