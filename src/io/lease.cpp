#include "io/lease.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <random>
#include <sstream>

#include "base/activity.h"
#include "base/error.h"
#include "base/log.h"
#include "base/outcome.h"
#include "base/stopwatch.h"
#include "base/units.h"
#include "io/names.h"
#include "io/note.h"

namespace headroom {
namespace {

constexpr double kRenewalSeconds = 2;
constexpr double kLapseSeconds = 7;
constexpr double kLongestRoundSeconds = 1;
constexpr const char* kNoJob = "none";

std::string own_host() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string own_job() {
  const char* job = std::getenv("SLURM_JOB_ID");
  return job != nullptr && *job != '\0' ? job : kNoJob;
}

struct Holder {
  explicit Holder(const std::string& note) {
    std::istringstream(note) >> launch >> host >> process >> job;
  }
  // Whether a holder that has stopped renewing its note still has a process on this host. An
  // earlier start of our own Slurm job counts as ended, even if a process of it remains.
  bool is_suspended() const {
    const auto id = static_cast<pid_t>(leading_integer(process));
    return (job == kNoJob || job != own_job()) && host == own_host() && id > 0 &&
           (kill(id, 0) == 0 || errno == EPERM);
  }
  std::string launch, host, process, job;
};

}  // namespace

Lease::Descriptor::~Descriptor() {
  if (number >= 0) close(number);
}

Lease::Lease(const fs::path& folder, const Refusal& refusal)
    : folder_(folder),
      note_file_(folder / kNoteName),
      signature_(
          fmt::format("{:08x} {} {} {}", std::random_device()(), own_host(), getpid(), own_job())) {
  await_turn(refusal);
  write_note(note_file_, signature_, io::Patience::kFull);
  renewal_.emplace(kRenewalSeconds, [this] { renew(); });
}

Lease::~Lease() {
  renewal_.reset();
  std::error_code ignored;
  fs::remove(note_file_, ignored);
}

bool Lease::seems_held(const fs::path& folder) {
  // Attribute caching can delay the note's new modification time on another host by this long.
  constexpr int kCachedAttributeSeconds = 70;
  const auto note = io::look_up(folder / kNoteName);
  return note && std::time(nullptr) - note->st_mtime < kCachedAttributeSeconds;
}

// The file is opened anew each time, since its last holder may have removed it.
Lease::Lock Lease::try_lock() {
  if (lock_.number >= 0) close(lock_.number);
  const fs::path path = folder_ / kLockName;
  io::attempt("open", path, [&] {
    lock_.number = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    return io::code_of(lock_.number);
  });
  if (flock(lock_.number, LOCK_EX | LOCK_NB) == 0) return Lock::kTaken;
  return errno == EWOULDBLOCK ? Lock::kHeldByAnother : Lock::kUnsupported;
}

// Waits a while before it refuses, because the ranks of a job that was just killed may take a
// moment to exit.
void Lease::await_turn(const Refusal& refusal) {
  const std::string first_note = read_note(note_file_, io::Patience::kFull);
  double waited = 0;
  for (Stopwatch round;;) {
    const Activity activity("reading " + note_file_.string());
    const Lock lock = try_lock();
    const std::string note = read_note(note_file_, io::Patience::kFull);
    const Holder holder(note);
    if (lock != Lock::kHeldByAnother && note.empty()) return;
    if (lock == Lock::kTaken && holder.host == own_host()) return;
    const bool renewed = note != first_note;
    // A slow round counts only up to a limit: while the file system stalls this job, a live holder
    // cannot renew its note either.
    waited += std::min(std::exchange(round, {}).seconds(), kLongestRoundSeconds);
    if (waited > (renewed ? 1.5 * kRenewalSeconds : kLapseSeconds)) {
      if (renewed || (lock == Lock::kHeldByAnother && holder.is_suspended())) {
        refuse("{}: {}: process {} on {}{}. {}", folder_.parent_path().string(), refusal.cause,
               holder.process, holder.host,
               holder.job == kNoJob ? "" : ", of Slurm job " + holder.job, refusal.remedy);
      }
      // NFS can keep a dead host's lock forever, so replace the lock file with a new one.
      if (lock == Lock::kHeldByAnother && unlink((folder_ / kLockName).c_str()) == 0) try_lock();
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

void Lease::renew() {
  try {
    const Holder holder(read_note(note_file_));
    if (!holder.launch.empty() && holder.launch != Holder(signature_).launch) {
      log::write(log::Level::kError,
                 fmt::format("process {} on {} has taken {} over, since this job did not answer. "
                             "Ending this one.",
                             holder.process, holder.host, folder_.parent_path().string()));
      outcome::note_status(ExitStatus::kFailed);
      std::_Exit(static_cast<int>(ExitStatus::kFailed));
    }
    write_note(note_file_, fmt::format("{} {}", signature_, ++renewals_));
  } catch (const Error&) {
    // The job's own I/O will report a failing file system, and the next renewal may succeed.
    return;
  }
}

}  // namespace headroom
