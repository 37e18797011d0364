#include "tests/support/program/job.h"

#include <csignal>
#include <fstream>
#include <thread>

#include "base/stopwatch.h"

namespace headroom::test {

bool eventually(const std::function<bool()>& condition, double seconds) {
  for (const Stopwatch waited; !condition();) {
    if (waited.seconds() > seconds) return false;
    std::this_thread::sleep_for(std::chrono::duration<double>(0.001 + waited.seconds() / 500));
  }
  return true;
}

Job::Job(int ranks, const Words& arguments, const Words& prefix) : ranks_(ranks) {
  const Words noting_its_id = {"sh", "-c", R"(echo $$ >"$0$OMPI_COMM_WORLD_RANK" && exec "$@")",
                               (process_ids_ / "").string()};
  result_ = std::async(std::launch::async, execute,
                       launcher(ranks) + noting_its_id + prefix + Words{PROGRAM} + arguments, 120);
}

Job::~Job() {
  for (int rank = 0; rank < ranks_; ++rank) signal(rank, SIGKILL);
}

bool Job::has_ended() const {
  return !result_.valid() || result_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

bool Job::reaches(const std::function<bool()>& condition) const {
  bool holds = false;
  eventually([&] { return (holds = condition()) || has_ended(); });
  return holds;
}

void Job::signal(int rank, int number) const {
  pid_t process = 0;
  reaches([&] { return !(std::ifstream(process_ids_ / std::to_string(rank)) >> process).fail(); });
  if (process > 0 && !has_ended()) kill(process, number);
}

}  // namespace headroom::test
