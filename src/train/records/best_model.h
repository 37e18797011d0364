#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "infer/scoring/leaderboard.h"
#include "run/run_folder.h"

// RUN/best, and the checkpoints that are kept because a scoring::Leaderboard has them in the lead.
namespace headroom::train {

class BestModel {
 public:
  // Reads the run's validation.jsonl. The file is not read again afterwards.
  explicit BestModel(fs::path run);

  // Takes note of a line that has been added to that file.
  void add(const Json& record);

  // Whether the newest validation beats those of all checkpoints whose scores are comparable with
  // it.
  bool newest_is_best() const;
  // Points RUN/best at the best checkpoint for the current validation data. Returns the steps of
  // all the leaderboard's leaders. Any thread may call it.
  std::set<int64_t> mark() const;

 private:
  struct Standings {
    scoring::Leaderboard checkpoints;
    std::optional<scoring::Standing> newest;
  };

  Standings standings() const;

  fs::path run_;
  std::optional<int64_t> unscored_best_;  // What RUN/best pointed at, if its line is lost.
  mutable std::mutex mutex_;
  std::vector<scoring::Standing> validations_;
};

}  // namespace headroom::train
