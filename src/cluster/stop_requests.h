#pragma once

#include <string_view>

// Reasons to save and stop early that come from outside: signals, and the end of the job's time.
namespace headroom::cluster {

enum class StopReason {
  kNone,
  kTimeLimit,
  kSigusr1,
  kSigterm,
  kSigint,
  kSighup,
  kSigxcpu,
  kReaderGone
};
std::string_view describe(StopReason reason);

// Installs handlers that turn these events into stop requests: SIGUSR1, SIGTERM, SIGXCPU, SIGHUP
// (except under nohup), the first SIGINT, and a write to a log pipe whose reader has gone.
void catch_stop_signals();

// Safe in a signal handler, and from any thread.
void request_stop(StopReason reason);
StopReason stop_requested();

// Marks a scope in which there is nothing to save yet, so a stop request ends the process at once,
// with status 75.
class NothingToSave {
 public:
  NothingToSave();
  ~NothingToSave();
  NothingToSave(const NothingToSave&) = delete;
  NothingToSave& operator=(const NothingToSave&) = delete;
};

}  // namespace headroom::cluster
