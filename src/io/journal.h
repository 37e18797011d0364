#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "io/writer.h"

namespace headroom::io {

// A file that grows at its end. It holds what it was given until that is known to be on the disk,
// and writes it again after any failure. One thread may append while another syncs.
class Journal {
 public:
  // Creates the file, or cuts it to its first `kept_bytes`.
  Journal(fs::path path, int64_t kept_bytes, Patience patience = Patience::kFull);
  // Syncs, and warns if it cannot.
  ~Journal();
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  // It does not wait for a failing disk, until it holds many megabytes.
  void append(std::string_view bytes);
  // Returns when other readers can see all of it.
  void flush();
  // Returns when all of it is on the disk.
  void sync() { sync(patience_); }
  void sync(Patience patience);

 private:
  void write_held();
  void sync_held();
  void forget_writes();

  const fs::path path_;
  const Patience patience_;
  uint64_t inode_ = 0;
  std::mutex sync_mutex_;         // Taken first.
  std::mutex mutex_;              // For all that follows. It is not held while the disk flushes.
  std::shared_ptr<Writer> file_;  // Null after a failure.
  int64_t safe_bytes_;
  std::string held_;    // What follows the safe bytes.
  size_t written_ = 0;  // Of those.
};

}  // namespace headroom::io
