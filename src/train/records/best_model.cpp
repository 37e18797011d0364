#include "train/records/best_model.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/log.h"
#include "checkpoint/retention.h"
#include "io/names.h"

namespace headroom::train {

BestModel::BestModel(fs::path run) : run_(std::move(run)) {
  run::for_each_record(run_ / "validation.jsonl", [&](const Json& record) { add(record); });
  const std::optional<fs::path> marked = io::link_target(run_ / "best");
  for (const int64_t step : checkpoint::saved_steps(run_)) {
    if (marked != checkpoint::checkpoint_path("", step) ||
        std::ranges::count(validations_, step, &scoring::Standing::step) > 0) {
      continue;
    }
    log::warn(
        "validation.jsonl has lost the score of step {}, the best so far. Copy {} if you want "
        "it: it is kept only until the run has a new best and is started again",
        step, checkpoint::checkpoint_path(run_, step).string());
    unscored_best_ = step;
  }
}

void BestModel::add(const Json& record) {
  const std::lock_guard lock(mutex_);
  validations_.emplace_back(record);
}

BestModel::Standings BestModel::standings() const {
  const std::vector<int64_t> saved = checkpoint::saved_steps(run_);
  Standings found;
  const std::lock_guard lock(mutex_);
  for (const scoring::Standing& next : validations_) {
    found.newest = next;
    if (std::ranges::binary_search(saved, next.step)) found.checkpoints.add(next);
  }
  return found;
}

bool BestModel::newest_is_best() const {
  const Standings now = standings();
  return now.newest && now.checkpoints.would_lead(*now.newest);
}

std::set<int64_t> BestModel::mark() const {
  const Standings now = standings();
  std::set<int64_t> steps = now.checkpoints.leading_steps();
  if (unscored_best_) steps.insert(*unscored_best_);

  const fs::path link = run_ / "best";
  const fs::path next = run_ / "best.partial";
  const std::optional<fs::path> marked = io::link_target(link);
  const auto present = now.newest ? now.checkpoints.best_beside(*now.newest) : std::nullopt;
  if (!present) {
    if (marked && !io::exists(link)) io::remove(link);
    return steps;
  }
  const fs::path target = checkpoint::checkpoint_path("", present->step);
  if (marked == target) return steps;
  const int code = io::attempt("create", link, [&] {
    unlink(next.c_str());
    if (symlink(target.c_str(), next.c_str()) != 0) return errno;
    return io::code_of(std::rename(next.c_str(), link.c_str()));
  });
  // Some file systems have no links, and a copy of a run may have a folder in the link's place.
  if (code != 0) {
    log::warn("cannot point {} at the best checkpoint, of step {}: {}", link.string(),
              present->step, std::strerror(code));
  }
  return steps;
}

}  // namespace headroom::train
