#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "io/files.h"

// What is done when a call on a file fails. Cluster file systems fail for a while and then recover,
// so the call is tried again, and its failure is never taken for a fact about the file.
namespace headroom {

// It says nothing of what the file holds, so it must not be caught as damage or as a bad entry.
class IoError : public Error {
 public:
  using Error::Error;
};

namespace io {

// Of an errno: that the path names nothing, and that this user may not do that to it.
bool means_absent(int code);
bool means_denied(int code);

enum class Patience {
  kFull,  // Waits, for $HEADROOM_IO_RETRY_SECONDS in all.
  kBrief  // Never waits. For what the program can do without.
};

// Makes a call, which gives 0 or an errno, until it passes or fails in a way that waiting cannot
// mend, and returns that. Throws an IoError with ExitStatus::kFault when patience ends. `verb`
// completes "cannot ... PATH".
int attempt(std::string_view verb, const fs::path& path, const std::function<int()>& call,
            Patience patience = Patience::kFull);

// The same, but any failure is an IoError.
void insist(std::string_view verb, const fs::path& path, const std::function<int()>& call,
            Patience patience = Patience::kFull);

// The errno after a system call with this result, or 0.
int code_of(int64_t result);

// What a Writer throws.
class WriteError : public IoError {
 public:
  WriteError(const fs::path& path, int code);
  int code() const { return code_; }

 private:
  int code_;
};

// Runs `write`, which makes the file from its first byte, again after a WriteError. Repeating only
// the call would not do: once a flush has failed the kernel drops the pages, and the next passes.
void until_written(const fs::path& path, const std::function<void()>& write,
                   Patience patience = Patience::kFull);

// A call that had to be tried again.
struct Trouble {
  std::string message;
  bool passed;
};
bool has_troubles();
// Those of all threads since the last time, for the run's list of incidents.
std::vector<Trouble> take_troubles();

}  // namespace io
}  // namespace headroom
