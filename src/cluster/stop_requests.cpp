#include "cluster/stop_requests.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "base/error.h"

namespace headroom::cluster {
namespace {

std::atomic<StopReason> requested;
std::atomic<bool> nothing_to_save;

void leave_if_possible() {
  if (!nothing_to_save || requested == StopReason::kNone) return;
  std::signal(SIGPIPE, SIG_IGN);
  for (const std::string_view text :
       {describe(requested), {" before the first step; run the same command to go on\n"}}) {
    if (write(STDERR_FILENO, text.data(), text.size()) < 0) break;
  }
  std::_Exit(static_cast<int>(ExitStatus::kStoppedEarly));
}

// A broken socket also raises SIGPIPE, but MPI reports that itself, so only stdout and stderr are
// checked.
bool reader_is_gone() {
  std::array<pollfd, 2> outputs = {pollfd{STDOUT_FILENO}, pollfd{STDERR_FILENO}};
  poll(outputs.data(), outputs.size(), 0);
  return ((outputs[0].revents | outputs[1].revents) & (POLLERR | POLLHUP)) != 0;
}

void on_stop_signal(int signal) {
  const int interrupted_error = errno;
  if (signal == SIGUSR1) request_stop(StopReason::kSigusr1);
  if (signal == SIGTERM) request_stop(StopReason::kSigterm);
  if (signal == SIGINT) request_stop(StopReason::kSigint);
  if (signal == SIGHUP) request_stop(StopReason::kSighup);
  if (signal == SIGXCPU) request_stop(StopReason::kSigxcpu);
  if (signal == SIGPIPE && reader_is_gone()) request_stop(StopReason::kReaderGone);
  errno = interrupted_error;
}

}  // namespace

std::string_view describe(StopReason reason) {
  constexpr std::array<std::string_view, 8> kTexts = {"",
                                                      "the job's time limit drew near",
                                                      "SIGUSR1 came",
                                                      "SIGTERM came",
                                                      "SIGINT came",
                                                      "SIGHUP came",
                                                      "SIGXCPU came",
                                                      "the log's reader went away"};
  return kTexts[static_cast<size_t>(reason)];
}

void catch_stop_signals() {
  struct sigaction action {};
  action.sa_handler = on_stop_signal;
  action.sa_flags = SA_RESTART;
  // Schedulers repeat their signals, so these handlers stay installed. Only a second Ctrl-C kills
  // the process.
  for (const int signal : {SIGUSR1, SIGTERM, SIGXCPU, SIGPIPE}) sigaction(signal, &action, nullptr);
  struct sigaction inherited {};
  sigaction(SIGHUP, nullptr, &inherited);
  if (inherited.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
  action.sa_flags |= SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
}

void request_stop(StopReason reason) {
  // Only the first request is kept, as it is the real cause: Ctrl-C also ends the log's reader.
  StopReason none = StopReason::kNone;
  requested.compare_exchange_strong(none, reason);
  leave_if_possible();
}

StopReason stop_requested() { return requested; }

NothingToSave::NothingToSave() {
  nothing_to_save = true;
  leave_if_possible();
}

NothingToSave::~NothingToSave() { nothing_to_save = false; }

}  // namespace headroom::cluster
