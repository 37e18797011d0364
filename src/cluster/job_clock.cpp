#include "cluster/job_clock.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>

#include "base/error.h"
#include "base/process.h"
#include "base/text.h"
#include "base/units.h"
#include "cluster/stop_requests.h"

namespace headroom::cluster {
namespace {

// The time limit can change while the job runs, so it is polled, but rarely, to spare Slurm's
// controller.
constexpr double kSecondsBetweenQuestions = 600;

std::vector<std::string> question_about(std::string job) {
  // An array's last task has the same job id as the array, and squeue takes that id to mean the
  // whole array.
  const char* array = std::getenv("SLURM_ARRAY_JOB_ID");
  const char* task = std::getenv("SLURM_ARRAY_TASK_ID");
  if (array != nullptr && task != nullptr && job == array) job += fmt::format("_{}", task);
  std::vector<std::string> words = {"timeout", "10", "env"};
  // The user's own filters, such as SQUEUE_PARTITION, could hide the job.
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (variable.starts_with("SQUEUE_"))
      words.insert(words.end(), {"-u", std::string(variable.substr(0, variable.find('=')))});
  }
  words.insert(words.end(),
               {"SLURM_TIME_FORMAT=%s", "squeue", "--noheader", "--jobs", job, "--format=%e"});
  return words;
}

// Asks squeue for the job's end time. The fallbacks are `known` and then SLURM_JOB_END_TIME, which
// Slurm sets from 23.02 on but never updates.
std::optional<double> ask_for_end(std::optional<double> known) {
  if (const char* job = std::getenv("SLURM_JOB_ID")) {
    try {
      const ProgramResult answer = run_program(question_about(job), true);
      // A job without a limit ends at "NONE".
      if (answer.status == 0 && !answer.output.empty())
        return parse_number(trim(answer.output.substr(0, answer.output.find('\n'))));
    } catch (const Error&) {
      return known;
    }
  }
  const char* stated = std::getenv("SLURM_JOB_END_TIME");
  return known || stated == nullptr ? known : parse_number(stated);
}

}  // namespace

JobClock::JobClock(double margin_seconds) : margin_seconds_(margin_seconds) {
  if (std::getenv("SLURM_JOB_ID") != nullptr || std::getenv("SLURM_JOB_END_TIME") != nullptr)
    ticker_.emplace(0.5, [this] { check(); });
}

void JobClock::check() {
  const auto is_near = [&] {
    if (!end_) return false;
    const double left = *end_ - static_cast<double>(std::time(nullptr));
    // The margin is capped at a quarter of the job's time, or a short job would always stop before
    // it had done any work.
    const double margin = std::min(margin_seconds_, (left + since_start_.seconds()) / 4);
    return left <= margin + stopping_seconds_;
  };
  if (stop_requested() != StopReason::kNone) return;
  if (since_asked_ && since_asked_->seconds() < kSecondsBetweenQuestions && !is_near()) return;
  end_ = ask_for_end(end_);
  since_asked_.emplace();
  if (is_near()) request_stop(StopReason::kTimeLimit);
}

}  // namespace headroom::cluster
