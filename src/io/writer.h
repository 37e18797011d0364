#pragma once

#include <cstdint>
#include <string_view>

#include "io/retry.h"

namespace headroom::io {

// A file that is being written. Every failure throws a WriteError with no retry, so use it within
// until_written(). Data counts as written only after sync() or close() has succeeded.
class Writer {
 public:
  enum class Mode { kEmpty, kKeep, kKeepIfThere };  // kKeepIfThere never creates the file.

  explicit Writer(fs::path path, Mode mode = Mode::kEmpty);
  ~Writer();
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  void write_at(int64_t start, std::string_view bytes);
  // Writes at the position where the previous write ended.
  void append(std::string_view bytes) { write_at(position_, bytes); }
  void resize(int64_t bytes);
  // Gives less than `count` only at the end of the file.
  int64_t read_back(int64_t start, int64_t count, char* out) const;
  uint64_t inode() const;

  // Flushes the file to the disk. Another thread may write at the same time.
  void sync() const;
  // NFS may report a failed write only when the file is closed.
  void close();
  void sync_and_close();

 private:
  int64_t checked(int64_t result) const;

  fs::path path_;
  int descriptor_;
  int64_t position_ = 0;
};

}  // namespace headroom::io
