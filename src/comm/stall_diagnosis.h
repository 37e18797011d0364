#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "comm/status_board.h"

namespace headroom::comm {

// Who holds the job up.
struct Verdict {
  int rank;
  std::string host;
  int64_t step;
  heartbeat::Phase phase;
  std::string message;
  bool blames_host;  // A rank that only waits may be anyone's victim.
};

// Of a rank that has made no progress, where nothing is known of the others.
Verdict verdict_on(int rank, const Status& status);

// One rank's search for the culprit of one stall. Inside a collective every rank looks stalled, so
// the culprit is the one that is silent, stuck in its own work, or behind. A rank that is slow but
// advances keeps all waiting for as long as it likes.
class StallDiagnosis {
 public:
  struct Timing {
    double timeout;
    double interval;  // Between a rank's reports.

    // How long the ranks may not have met before they report.
    double quiet() const { return 2 * interval; }
  };
  using Read = std::function<std::optional<Status>(int rank)>;

  StallDiagnosis(int rank, int ranks, Timing timing, Read read)
      : rank_(rank), ranks_(ranks), timing_(timing), read_(std::move(read)) {}

  // Call it at each interval. Only the lowest live rank gives a verdict, or reads every file.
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
