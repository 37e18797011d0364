#pragma once

#include <cstdint>
#include <string_view>

#include "io/retry.h"

namespace headroom::io {

// A file that is being written. Every failure is a WriteError at once, so use it within
// until_written(). Only what sync() or close() has passed for counts as written.
class Writer {
 public:
  enum class Mode { kEmpty, kKeep, kKeepIfThere };  // The last does not create the file.

  explicit Writer(fs::path path, Mode mode = Mode::kEmpty);
  ~Writer();
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  void write_at(int64_t start, std::string_view bytes);
  // After the last write.
  void append(std::string_view bytes) { write_at(position_, bytes); }
  void resize(int64_t bytes);
  // Gives less than `count` only at the end of the file.
  int64_t read_back(int64_t start, int64_t count, char* out) const;
  uint64_t inode() const;

  // Flushes it to the disk. It may run beside a write.
  void sync() const;
  // NFS reports failed writes as late as this.
  void close();
  void sync_and_close();

 private:
  int64_t checked(int64_t result) const;

  fs::path path_;
  int descriptor_;
  int64_t position_ = 0;
};

}  // namespace headroom::io
