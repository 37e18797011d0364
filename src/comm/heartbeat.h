#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "base/stopwatch.h"

// What this process is doing, kept where the watchdog's threads can see it.
namespace headroom::comm::heartbeat {

enum class Phase {
  kJoining,
  kPreparing,  // Long library calls give no beats, so in this phase any CPU use counts as progress.
  kConnecting,
  kAllocating,
  kLoading,
  kForward,
  kBackward,
  kReducing,
  kUpdating,
  kValidating,
  kSaving,
  kLeaving
};
std::string_view name_of(Phase phase);

// Records a sign of progress, from any thread. The next three functions record one too.
void beat();
void enter(Phase phase);
void enter_step(int64_t step);
void count_collective();

// While a Listener exists, every beat on the thread that created it calls `hear`. A thread can have
// only one Listener at a time.
class Listener {
 public:
  explicit Listener(std::function<void()> hear);
  ~Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
};

// Marks a scope in which the main thread waits for other ranks. It is a meeting if it involves all
// the ranks. A rank reports to the status board whenever its last meeting is long past, so a group
// that works on by itself is never taken for dead.
class Waiting {
 public:
  explicit Waiting(bool is_meeting = true);
  ~Waiting();
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;

 private:
  bool is_meeting_;
  Stopwatch stopwatch_;
};

// The total time spent in Waiting scopes so far.
double waited_seconds();

struct Snapshot {
  int64_t step = 0;
  Phase phase{};
  int64_t collectives = 0;  // The number posted so far, of those that involve all the ranks.
  bool waiting = false;
  int64_t beats = 0;
  int64_t meetings = 0;  // The number that have ended: see Waiting.
};
Snapshot read();

}  // namespace headroom::comm::heartbeat
