#include "comm/heartbeat.h"

#include <array>
#include <atomic>

namespace headroom::comm::heartbeat {
namespace {

struct {
  std::atomic<int64_t> step, collectives, beats, meetings;
  std::atomic<Phase> phase;
  std::atomic<bool> waiting;
  double waited_seconds = 0;
} state;

thread_local std::function<void()> listener;

}  // namespace

std::string_view name_of(Phase phase) {
  constexpr std::array kNames = {"joining the other ranks",
                                 "preparing",
                                 "testing the collectives",
                                 "allocating memory",
                                 "loading data",
                                 "the forward pass",
                                 "the backward pass",
                                 "reducing gradients",
                                 "the update",
                                 "validation",
                                 "saving a checkpoint",
                                 "leaving"};
  static_assert(kNames.size() == static_cast<size_t>(Phase::kLeaving) + 1);
  return kNames.at(static_cast<size_t>(phase));
}

void beat() {
  ++state.beats;
  if (listener) listener();
}

void enter(Phase phase) {
  state.phase = phase;
  beat();
}

void enter_step(int64_t step) {
  state.step = step;
  beat();
}

void count_collective() {
  ++state.collectives;
  beat();
}

Listener::Listener(std::function<void()> hear) { listener = std::move(hear); }
Listener::~Listener() { listener = nullptr; }

Waiting::Waiting(bool is_meeting) : is_meeting_(is_meeting) {
  beat();
  state.waiting = true;
}

// The beat comes before `waiting` is cleared, so that the watchdog never mistakes a long wait for a
// stall in this rank's own work.
Waiting::~Waiting() {
  beat();
  if (is_meeting_) ++state.meetings;
  state.waiting = false;
  state.waited_seconds += stopwatch_.seconds();
}

double waited_seconds() { return state.waited_seconds; }

Snapshot read() {
  return {state.step, state.phase, state.collectives, state.waiting, state.beats, state.meetings};
}

}  // namespace headroom::comm::heartbeat
