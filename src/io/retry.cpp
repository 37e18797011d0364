#include "io/retry.h"

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>
#include <thread>

#include "base/log.h"

namespace headroom::io {
namespace {

constexpr int kRetries = 8, kBriefRetries = 2;
// Enough for a file server's failover, and well within the default of cluster.timeout_seconds.
constexpr double kDefaultRetrySeconds = 60, kMostRetrySeconds = 86'400;
constexpr size_t kMostTroubles = 1000;  // Bounds the list, since most commands never empty it.

std::mutex troubles_mutex;
std::vector<Trouble> troubles;
// Failures that were already noted. On a full disk, every step would repeat the same messages.
std::set<std::string> lasting_troubles;

void note_trouble(std::string message, bool passed) {
  const std::lock_guard lock(troubles_mutex);
  if (lasting_troubles.size() == kMostTroubles) lasting_troubles.clear();
  if (!passed && !lasting_troubles.insert(message).second) return;
  if (troubles.size() == kMostTroubles) troubles.pop_back();
  troubles.push_back({std::move(message), passed});
}

double retry_seconds() {
  const char* text = std::getenv("HEADROOM_IO_RETRY_SECONDS");
  if (text == nullptr || *text == '\0') return kDefaultRetrySeconds;
  char* end = nullptr;
  const double seconds = std::strtod(text, &end);
  if (*end == '\0' && seconds >= 0 && seconds <= kMostRetrySeconds) return seconds;
  log::warn("HEADROOM_IO_RETRY_SECONDS is `{}`, so {} is used. Give a number from 0 to {}.", text,
            kDefaultRetrySeconds, kMostRetrySeconds);
  return kDefaultRetrySeconds;
}

// Whether an error may be transient. File systems invent codes of their own, so the permanent
// errors are listed and all others are retried.
bool may_pass(int code) {
  for (const int answer : {0, EEXIST, ENOTEMPTY, EISDIR, EINVAL, EFBIG, EXDEV, ENXIO, ENOSYS,
                           EOPNOTSUPP, ESPIPE, EMLINK, EILSEQ}) {
    if (code == answer) return false;
  }
  return !means_absent(code) && !means_denied(code);
}

std::string cause_of(std::string_view verb, const fs::path& path, int code) {
  return fmt::format("cannot {} {:.400}: {}", verb, path.string(), std::strerror(code));
}

std::string message_of(std::string_view verb, const fs::path& path, int code) {
  const bool is_full = code == ENOSPC || code == EDQUOT || code == EFBIG;
  return fmt::format("{}. {}", cause_of(verb, path, code),
                     is_full          ? "Check the free space and the quota."
                     : may_pass(code) ? "Check the file system, and run the same command again."
                                      : "Check the path and the permissions.");
}

}  // namespace

bool means_absent(int code) {
  return code == ENOENT || code == ENOTDIR || code == ENAMETOOLONG || code == ELOOP;
}

bool means_denied(int code) { return code == EACCES || code == EPERM || code == EROFS; }

int code_of(int64_t result) { return result < 0 ? errno : 0; }

int attempt(std::string_view verb, const fs::path& path, const std::function<int()>& call,
            Patience patience) {
  const auto uninterrupted = [&] {
    int code = call();
    while (code == EINTR) code = call();
    return code;
  };
  int code = uninterrupted();
  if (!may_pass(code)) return code;

  const bool waits = patience == Patience::kFull;
  const double seconds = waits ? retry_seconds() : 0;
  const int retries = waits ? kRetries : kBriefRetries;
  const std::string cause = cause_of(verb, path, code);
  if (waits) log::warn("{}; trying again for up to {:g} s", cause, seconds);
  for (int retry = 0; retry < retries; ++retry) {
    // Each wait is twice the last, and they add up to `seconds`.
    std::this_thread::sleep_for(
        std::chrono::duration<double>(seconds * (1 << retry) / ((1 << retries) - 1)));
    code = uninterrupted();
    if (may_pass(code)) continue;
    note_trouble(fmt::format("{}; try {} got through", cause, retry + 2), true);
    return code;
  }
  note_trouble(fmt::format("{}, in {} tries", cause_of(verb, path, code), retries + 1), false);
  throw IoError(ExitStatus::kFault, message_of(verb, path, code));
}

void insist(std::string_view verb, const fs::path& path, const std::function<int()>& call,
            Patience patience) {
  if (const int code = attempt(verb, path, call, patience); code != 0)
    throw IoError(ExitStatus::kFailed, message_of(verb, path, code));
}

WriteError::WriteError(const fs::path& path, int code)
    : IoError(may_pass(code) ? ExitStatus::kFault : ExitStatus::kFailed,
              message_of("write", path, code)),
      code_(code) {}

void until_written(const fs::path& path, const std::function<void()>& write, Patience patience) {
  const auto once = [&] {
    try {
      write();
      return 0;
    } catch (const WriteError& error) {
      return error.code();
    }
  };
  insist("write", path, once, patience);
}

bool has_troubles() {
  const std::lock_guard lock(troubles_mutex);
  return !troubles.empty();
}

std::vector<Trouble> take_troubles() {
  const std::lock_guard lock(troubles_mutex);
  return std::exchange(troubles, {});
}

}  // namespace headroom::io
