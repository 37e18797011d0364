#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "io/writer.h"

namespace headroom::io {

// An append-only file. Appended bytes stay in memory until they are known to be on the disk, and
// are written again after any failure. One thread may append while another syncs.
class Journal {
 public:
  // Creates the file, or cuts it to its first `kept_bytes`.
  Journal(fs::path path, int64_t kept_bytes, Patience patience = Patience::kFull);
  // Syncs the file, and only logs a warning if that fails.
  ~Journal();
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  // Does not wait for a failing disk, unless many megabytes have piled up in memory.
  void append(std::string_view bytes);
  // Returns when other readers can see everything that was appended.
  void flush();
  // Returns when everything that was appended is on the disk.
  void sync() { sync(patience_); }
  void sync(Patience patience);

 private:
  void write_held();
  void sync_held();
  void forget_writes();

  const fs::path path_;
  const Patience patience_;
  uint64_t inode_ = 0;
  std::mutex sync_mutex_;         // Lock it before `mutex_`.
  std::mutex mutex_;              // Guards the members below. It is released during fsync.
  std::shared_ptr<Writer> file_;  // Null after a failure.
  int64_t safe_bytes_;
  std::string held_;    // The bytes after `safe_bytes_`, which may not be on the disk yet.
  size_t written_ = 0;  // How many bytes of `held_` have been written to the file.
};

}  // namespace headroom::io
