#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "io/files.h"

// The retry policy for file system calls. Cluster file systems fail for a while and then recover,
// so a failed call is retried, and its failure is never taken as a fact about the file.
namespace headroom {

// A failure of the file system. It says nothing about the file's contents, so it must not be
// handled as a damaged file or a bad entry.
class IoError : public Error {
 public:
  using Error::Error;
};

namespace io {

// Whether an errno means that the path does not exist, and whether it means that access is denied.
bool means_absent(int code);
bool means_denied(int code);

enum class Patience {
  kFull,  // Waits between retries, for $HEADROOM_IO_RETRY_SECONDS in all.
  kBrief  // Retries without waiting. For I/O that the program can do without.
};

// Repeats `call`, which returns 0 or an errno, until it succeeds or fails with a permanent error,
// and returns that result. Throws an IoError with ExitStatus::kFault when the retries run out.
// `verb` completes the message "cannot ... PATH".
int attempt(std::string_view verb, const fs::path& path, const std::function<int()>& call,
            Patience patience = Patience::kFull);

// Like attempt(), but a permanent error throws an IoError too.
void insist(std::string_view verb, const fs::path& path, const std::function<int()>& call,
            Patience patience = Patience::kFull);

// Returns errno if a system call's result is negative, and 0 otherwise.
int code_of(int64_t result);

// What a Writer throws.
class WriteError : public IoError {
 public:
  WriteError(const fs::path& path, int code);
  int code() const { return code_; }

 private:
  int code_;
};

// Runs `write`, which must produce the file from its first byte, and runs it again after a
// WriteError. Retrying only the failed system call would lose data: after a failed flush the kernel
// drops the dirty pages, and the next flush reports success.
void until_written(const fs::path& path, const std::function<void()>& write,
                   Patience patience = Patience::kFull);

// A call that had to be tried again.
struct Trouble {
  std::string message;
  bool passed;
};
bool has_troubles();
// Returns and clears the troubles of all threads, for the run's list of incidents.
std::vector<Trouble> take_troubles();

}  // namespace io
}  // namespace headroom
