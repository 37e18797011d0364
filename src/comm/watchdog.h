#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "base/ticker.h"
#include "comm/stall_diagnosis.h"

namespace headroom::comm {

// Ends the process with status 76 when the job stalls, since MPI and NCCL do not notice a stopped
// rank. The watchdog never calls either library, and one of its two threads touches no file, since
// a file system can hang too.
class Watchdog {
 public:
  // Until watch_all() is called, the watchdog judges this rank alone, and any long wait is a stall.
  // `rank` is negative if it is not known yet. A timeout of 0 turns the watchdog off. If several
  // watchdogs exist, only the newest is active.
  Watchdog(int rank, double timeout_seconds);
  ~Watchdog();
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

  // That of the newest watchdog, or 0 if there is none.
  static double present_timeout();

  // `record` is called on the one rank that gives the verdict, on the watchdog's thread.
  using Record = std::function<void(const Verdict&)>;
  void watch_all(StatusBoard board, Record record);

 private:
  // The state that the two threads share. Its times exclude periods in which the process was
  // suspended, as whole jobs sometimes are.
  struct View {
    Status status;
    double now = 0, last_beat = 0, last_meeting = 0;
    std::optional<double> last_round;  // When a round of posting and reading statuses last ended.
    // When another rank last made progress: `last_seen` by that rank's own report, and
    // `last_rumoured` by second-hand reports too. Only `last_seen` is passed on, or two stalled
    // ranks would keep postponing each other's deadlines for ever.
    double last_seen = 0, last_rumoured = 0;
  };

  void keep_time();
  void confer(const StatusBoard& board, StallDiagnosis::Timing timing, const Record& record);
  std::optional<Status> read_report(const StatusBoard& board, int rank);

  int rank_, depth_;
  double timeout_, tick_, outer_timeout_;
  std::mutex mutex_;
  View view_;

  Stopwatch since_tick_;
  double processor_seconds_ = 0;
  int64_t activities_ = 0;

  std::optional<StallDiagnosis> diagnosis_;
  int64_t inquiry_meetings_ = 0, reports_ = 0;
  std::map<int, int64_t> serials_;  // The serial of the last report read from each rank.

  std::optional<Ticker> clock_, conference_;
};

}  // namespace headroom::comm
