#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "base/ticker.h"
#include "comm/stall_diagnosis.h"

namespace headroom::comm {

// Ends the process with status 76 when the job stalls. MPI and NCCL do not notice a stopped rank.
// It never calls either, and one of its two threads touches no file, since a file system can hang.
class Watchdog {
 public:
  // Until it has a board, it judges this rank alone, and any long wait is a stall. `rank` is
  // negative where it is not known yet. A timeout of 0 turns it off. Of several, the newest counts.
  Watchdog(int rank, double timeout_seconds);
  ~Watchdog();
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

  // `record` is called on the one rank that gives the verdict, on the watchdog's thread.
  using Record = std::function<void(const Verdict&)>;
  void watch_all(StatusBoard board, Record record);

 private:
  // Its times leave out any during which the process was suspended, as whole jobs sometimes are.
  struct View {
    Status status;
    double now = 0, last_beat = 0, last_meeting = 0;
    std::optional<double> last_round;  // On the board.
    // The last progress of another rank, by its own report and by anyone's. Only the first is
    // passed on, or two stalled ranks would keep each other's hopes up for ever.
    double last_seen = 0, last_rumoured = 0;
  };

  void keep_time();
  void confer(const StatusBoard& board, StallDiagnosis::Timing timing, const Record& record);
  std::optional<Status> read_report(const StatusBoard& board, int rank);

  int rank_, depth_;
  double timeout_, tick_;
  std::mutex mutex_;
  View view_;

  Stopwatch since_tick_;
  double processor_seconds_ = 0;
  int64_t activities_ = 0;

  std::optional<StallDiagnosis> diagnosis_;
  int64_t inquiry_meetings_ = 0, reports_ = 0;
  std::map<int, int64_t> serials_;  // Of the reports last read, by rank.

  std::optional<Ticker> clock_, conference_;
};

}  // namespace headroom::comm
