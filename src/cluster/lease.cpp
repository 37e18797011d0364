#include "cluster/lease.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <sstream>

#include "base/error.h"
#include "base/log.h"
#include "base/note.h"
#include "comm/pulse.h"
#include "device/host.h"

namespace headroom::cluster {
namespace {

constexpr double kRenewalSeconds = 2;
constexpr double kLapseSeconds = 7;
constexpr const char* kNoteName = "holder";
constexpr const char* kNoJob = "none";

std::string own_job() {
  const char* job = std::getenv("SLURM_JOB_ID");
  return job != nullptr && *job != '\0' ? job : kNoJob;
}

struct Holder {
  explicit Holder(const std::string& note) {
    std::istringstream(note) >> launch >> host >> process >> job;
  }
  std::string launch, host, process, job;
};

}  // namespace

Lease::Descriptor::~Descriptor() {
  if (number >= 0) close(number);
}

Lease::Lease(const fs::path& folder, const std::string& launch)
    : note_file_(folder / kNoteName),
      signature_(fmt::format("{} {} {} {}", launch, host::name(), getpid(), own_job())) {
  lock_.number = open((folder / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  await_turn(folder.parent_path());
  write_note(note_file_, signature_);
  renewal_.emplace(kRenewalSeconds, [this] { renew(); });
}

Lease::~Lease() {
  renewal_.reset();
  std::error_code ignored;
  fs::remove(note_file_, ignored);
}

bool Lease::seems_held(const fs::path& folder) {
  // Another host may see the note's time that much later.
  constexpr std::chrono::seconds kCachedAttributes(70);
  std::error_code absent;
  const fs::file_time_type renewed = fs::last_write_time(folder / kNoteName, absent);
  return !absent && fs::file_time_type::clock::now() - renewed < kCachedAttributes;
}

Lease::Lock Lease::try_lock() {
  if (flock(lock_.number, LOCK_EX | LOCK_NB) == 0) return Lock::kTaken;
  return errno == EWOULDBLOCK ? Lock::kHeldByAnother : Lock::kUnsupported;
}

// The ranks of a job that was just killed may take a moment to go.
void Lease::await_turn(const fs::path& run) {
  const std::string first_note = read_note(note_file_);
  for (const Stopwatch waited;; comm::pulse::beat()) {
    const Lock lock = try_lock();
    const std::string note = read_note(note_file_);
    const Holder holder(note);
    if (lock != Lock::kHeldByAnother && note.empty()) return;
    if (lock == Lock::kTaken && holder.host == host::name()) return;
    const bool renewed = note != first_note;
    if (waited.seconds() > (renewed ? 1.5 * kRenewalSeconds : kLapseSeconds)) {
      const bool was_this_job = holder.job == own_job() && holder.job != kNoJob;
      if (!renewed && (lock != Lock::kHeldByAnother || was_this_job)) return;
      refuse(
          "{}: a live job is using this run folder: process {} on {}{}. End that job, or give "
          "--out a new folder.",
          run.string(), holder.process, holder.host,
          holder.job == kNoJob ? "" : ", of Slurm job " + holder.job);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

void Lease::renew() {
  const Holder holder(read_note(note_file_));
  if (!holder.launch.empty() && holder.launch != Holder(signature_).launch) {
    log::write(log::Level::kError,
               fmt::format("process {} on {} has taken the run folder over, since this job did not "
                           "answer. Ending this one.",
                           holder.process, holder.host));
    std::_Exit(static_cast<int>(ExitStatus::kFailed));
  }
  try {
    write_note(note_file_, fmt::format("{} {}", signature_, ++renewals_));
  } catch (const Error&) {
    return;  // The run reports a file system that fails, and the next renewal may pass.
  }
}

}  // namespace headroom::cluster
