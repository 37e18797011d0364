#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

#include "io/files.h"

namespace headroom::io {

class Reader;

// An open file, or a part of one such as an archive's member. Copies share the file, and any
// number of threads may read at once.
class ByteRange {
 public:
  // Throws a BadInput with `reason` if the file is missing or forbidden, and a BadInput with its
  // own reason for a Git LFS pointer. A failing file system is an IoError, here and in every read.
  ByteRange(const fs::path& path, const char* reason);

  const std::string& name() const { return name_; }  // For messages.
  int64_t size() const { return size_; }
  // A cache key, which differs between ranges and changes when the file does.
  std::string identity() const;

  // Each of these stops at the end of the range, so it may give less than was asked for.
  ByteRange part(int64_t start, int64_t size, std::string name) const;
  ByteRange from(int64_t start) const { return part(start, size_, name_); }
  int64_t read(int64_t start, int64_t count, char* out) const;
  std::string read(int64_t start, int64_t count) const;
  std::string contents() const { return read(0, size_); }

 private:
  std::shared_ptr<const Reader> file_;
  std::string name_;
  int64_t start_ = 0, size_ = 0;
};

// The little-endian number at a byte offset. It is 0 if the bytes end first.
template <class Number>
Number number_at(std::string_view bytes, size_t at) {
  Number number{};
  if (at + sizeof number <= bytes.size()) std::memcpy(&number, bytes.data() + at, sizeof number);
  return number;
}

}  // namespace headroom::io
