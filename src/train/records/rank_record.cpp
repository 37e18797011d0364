#include "train/records/rank_record.h"

#include "device/host.h"
#include "io/names.h"
#include "io/writer.h"

namespace headroom::train {
namespace {

constexpr double kSecondsBetweenWrites = 30;

}  // namespace

RankRecord::RankRecord(const Learner& learner, const fs::path& run, int64_t last_step)
    : learner_(learner),
      path_(run / "ranks.json"),
      last_step_(last_step),
      hosts_(learner.world.collect(host::name())),
      uses_(hosts_.size()) {}

void RankRecord::add_step(int64_t step, const StepResult& result) {
  if (!learner_.world.leads()) return;
  for (size_t rank = 0; rank < uses_.size(); ++rank) {
    for (const auto bytes : {&MemoryUse::planned_bytes, &MemoryUse::peak_bytes,
                             &MemoryUse::resident_bytes, &MemoryUse::driver_bytes}) {
      uses_[rank].most.*bytes = std::max(uses_[rank].most.*bytes, result.memory[rank].*bytes);
    }
    uses_[rank].busy_seconds += result.timings[rank].seconds;
  }
  step_ = step;
  if (first_step_ == 0) first_step_ = step;
  if (step == first_step_ || since_writing_.seconds() > kSecondsBetweenWrites) write();
}

std::string RankRecord::text() const {
  Json json = {{"device", learner_.state->device().name()},
               {"precision", name_of(learner_.state->type())},
               {"parameters", learner_.training_graph.model->parameters.count()},
               {"strategy", learner_.plan.strategy},
               {"first_step", first_step_},
               {"step", step_},
               {"last_step", last_step_}};
  for (size_t rank = 0; rank < uses_.size(); ++rank) {
    const plan::RankPlan& plan = learner_.plan.ranks[rank];
    const Use& use = uses_[rank];
    json["ranks"].push_back({{"host", hosts_[rank]},
                             {"limit_bytes", plan.limits.device},
                             {"margin_bytes", plan.margin},
                             {"state_bytes", plan.state()},
                             {"planned_bytes", use.most.planned_bytes},
                             {"peak_bytes", use.most.peak_bytes},
                             {"host_limit_bytes", plan.limits.host},
                             {"rss_bytes", use.most.resident_bytes},
                             {"busy_seconds", use.busy_seconds}});
    if (use.most.driver_bytes > 0) json["ranks"].back()["driver_bytes"] = use.most.driver_bytes;
  }
  return to_text(json) + "\n";
}

void RankRecord::write() {
  if (first_step_ == 0 || is_finished_) return;
  since_writing_ = {};
  // This avoids write_file, which waits for the disk and would stall every rank.
  const fs::path partial = path_.string() + ".partial";
  const auto write_partial = [&] {
    io::Writer file(partial);
    file.append(text());
    file.close();
  };
  try {
    io::until_written(partial, write_partial, io::Patience::kBrief);
    io::rename(partial, path_, io::Patience::kBrief);
  } catch (const IoError&) {
    io::discard(partial);  // The previous file stays.
  }
}

void RankRecord::finish() {
  if (first_step_ > 0) write_file(path_, text());
  is_finished_ = true;
}

}  // namespace headroom::train
