#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "comm/status_board.h"

namespace headroom::comm {

// Names the rank that holds the job up.
struct Verdict {
  int rank;
  std::string host;
  int64_t step;
  heartbeat::Phase phase;
  std::string message;
  // False if the fault may lie elsewhere, as when the rank only waits for others.
  bool blames_host;
};

// The verdict on a rank that has made no progress, judged by its own status alone.
Verdict verdict_on(int rank, const Status& status);

// One rank's search for the rank that causes a stall. Inside a collective every rank looks stalled,
// so the culprit is the rank that has stopped reporting, is stuck in its own work, or has posted
// fewer collectives than the others. A slow rank that still makes progress is never blamed, however
// long the others wait for it.
class StallDiagnosis {
 public:
  struct Timing {
    double timeout;
    double interval;  // Seconds between a rank's reports.

    // Ranks start to report once this many seconds have passed without a finished wait for the
    // others.
    double quiet() const { return 2 * interval; }
  };
  using Read = std::function<std::optional<Status>(int rank)>;

  StallDiagnosis(int rank, int ranks, Timing timing, Read read)
      : rank_(rank), ranks_(ranks), timing_(timing), read_(std::move(read)) {}

  // Call this once per interval. Only the lowest live rank reads every rank's status and gives a
  // verdict.
  std::optional<Verdict> examine(const Status& own, double now);

 private:
  struct Observation {
    Status status;
    double first_read = 0, last_read = 0;
    std::optional<double> heard;  // When its status was last seen to change.
  };
  enum class Life { kUnknown, kLive, kSilent };

  Life observe(int rank, double now);
  double silence_of(int rank, double now) const;
  Verdict verdict_on_silent(const std::vector<int>& silent, const Status& own, double now) const;
  std::optional<Verdict> verdict_on_live() const;

  int rank_, ranks_;
  Timing timing_;
  Read read_;
  std::map<int, Observation> observed_;
  bool warned_ = false;
};

}  // namespace headroom::comm
