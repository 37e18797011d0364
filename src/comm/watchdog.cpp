#include "comm/watchdog.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <ctime>

#include "base/activity.h"
#include "base/log.h"
#include "base/outcome.h"
#include "device/host.h"

namespace headroom::comm {
namespace {

// After the timeout, a stalled rank waits this long for a verdict through the status board before
// it gives its own.
constexpr double kGraceSeconds = 9;
// The grace period of a rank that waits for others and has heard of no progress. It is longer so
// that a stalled rank, which knows more about the cause, reports first.
constexpr double kLastGraceSeconds = 15;

std::atomic<int> living_watchdogs;
std::atomic<double> newest_timeout = 0;

[[noreturn]] void leave() { std::_Exit(static_cast<int>(ExitStatus::kFault)); }

void announce(const Verdict& verdict) {
  std::signal(SIGALRM, [](int /*signal*/) { leave(); });
  alarm(5);  // Even the log may be stuck.
  log::write(log::Level::kError,
             verdict.message +
                 " Ending the job; run the same command to go on. If the work is "
                 "only slow, raise cluster.timeout_seconds.");
  if (verdict.blames_host) outcome::blame(verdict.host);
}

}  // namespace

Watchdog::Watchdog(int rank, double timeout_seconds)
    : rank_(rank),
      depth_(++living_watchdogs),
      timeout_(timeout_seconds),
      tick_(std::min(timeout_seconds / 40, 0.25)),
      outer_timeout_(newest_timeout.exchange(timeout_seconds)) {
  view_.status.host = host::name();
  if (timeout_ > 0) clock_.emplace(tick_, [this] { keep_time(); });
}

// The board's thread is joined first, so that the clock's thread can still end the process if the
// board's thread is stuck.
Watchdog::~Watchdog() {
  conference_.reset();
  --living_watchdogs;
  newest_timeout = outer_timeout_;
}

double Watchdog::present_timeout() { return newest_timeout; }

void Watchdog::watch_all(StatusBoard board, Record record) {
  if (!clock_) return;
  // Large jobs report less often, to spare the file system.
  const StallDiagnosis::Timing timing{
      timeout_, std::min(timeout_ / 10, std::clamp(board.ranks() / 100.0, 1.0, 4.0))};
  {
    const std::lock_guard lock(mutex_);
    view_.last_round = view_.now;
  }
  conference_.emplace(timing.interval,
                      [this, timing, board = std::move(board), record = std::move(record)] {
                        try {
                          confer(board, timing, record);
                        } catch (const std::exception&) {
                          return;  // If the board stays out of order, keep_time() ends a stall.
                        }
                        const std::lock_guard lock(mutex_);
                        view_.last_round = view_.now;
                      });
}

void Watchdog::keep_time() {
  const double elapsed = std::min(std::exchange(since_tick_, {}).seconds(), tick_ + 1);
  const double used = static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  const bool computes = used - std::exchange(processor_seconds_, used) > 0.001 + tick_ / 50;
  const int64_t activities = Activity::ended();
  const bool reads = activities != std::exchange(activities_, activities);
  const heartbeat::Snapshot heartbeat = heartbeat::read();

  const std::lock_guard lock(mutex_);
  Status& status = view_.status;
  view_.now += elapsed;
  if (heartbeat.beats != status.heartbeat.beats || depth_ != living_watchdogs ||
      (heartbeat.phase == heartbeat::Phase::kPreparing && !heartbeat.waiting &&
       (computes || reads))) {
    view_.last_beat = view_.now;
  }
  if (heartbeat.meetings != status.heartbeat.meetings) view_.last_meeting = view_.now;
  status.heartbeat = heartbeat;
  status.idle_seconds = view_.now - view_.last_beat;
  status.all_idle_seconds = std::min(status.idle_seconds, view_.now - view_.last_seen);
  status.activity = Activity::oldest();

  if (status.idle_seconds < timeout_) return;
  Verdict verdict = verdict_on(rank_, status);
  if (view_.last_round) {
    if (view_.now - *view_.last_round >= timeout_) {
      verdict.message += " The run folder's file system does not answer it.";
    } else if (heartbeat.waiting) {
      // This deadline holds even if no file can be read: news of progress on the board can only
      // postpone it.
      const double stalled = std::min(status.idle_seconds, view_.now - view_.last_rumoured);
      if (stalled < timeout_ + kLastGraceSeconds) return;
      verdict.message += " The run folder's file system is too slow to tell who holds the job up.";
    } else if (status.idle_seconds < timeout_ + kGraceSeconds) {
      return;
    }
  }
  announce(verdict);
  leave();
}

std::optional<Status> Watchdog::read_report(const StatusBoard& board, int rank) {
  std::optional<Status> report = board.read(rank);
  if (!report) return report;
  // Only a report that has changed since the last look is known to be recent.
  int64_t& known = serials_.try_emplace(rank, report->serial).first->second;
  if (std::exchange(known, report->serial) == report->serial) return report;
  const std::lock_guard lock(mutex_);
  view_.last_seen = std::max(view_.last_seen, view_.now - report->idle_seconds);
  view_.last_rumoured = std::max(view_.last_rumoured, view_.now - report->all_idle_seconds);
  return report;
}

void Watchdog::confer(const StatusBoard& board, StallDiagnosis::Timing timing,
                      const Record& record) {
  std::unique_lock lock(mutex_);
  View view = view_;
  lock.unlock();
  if (view.now - view.last_meeting < timing.quiet()) return;

  view.status.serial = ++reports_;
  board.post(view.status);
  if (board.is_closed()) leave();
  if (!diagnosis_ || inquiry_meetings_ != view.status.heartbeat.meetings) {
    inquiry_meetings_ = view.status.heartbeat.meetings;
    diagnosis_.emplace(rank_, board.ranks(), timing,
                       [this, &board](int rank) { return read_report(board, rank); });
  }
  const std::optional<Verdict> verdict = diagnosis_->examine(view.status, view.now);
  if (!verdict) return;
  announce(*verdict);
  try {
    record(*verdict);
    board.close();
  } catch (const std::exception& error) {
    log::warn("{}", error.what());
  }
  leave();
}

}  // namespace headroom::comm
