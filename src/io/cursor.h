#pragma once

#include <algorithm>
#include <cstdio>
#include <exception>

#include "io/byte_range.h"

namespace headroom::io {

// Buffered reading and seeking in a ByteRange, shaped for the I/O callbacks of C libraries.
class Cursor {
 public:
  explicit Cursor(ByteRange bytes) : bytes_(std::move(bytes)) {}

  const ByteRange& bytes() const { return bytes_; }
  int64_t position() const { return position_; }

  // Returns the new position, or -1 if it would be out of range.
  int64_t seek(int64_t offset, int whence) {
    const int64_t origin = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? position_ : bytes_.size();
    if (offset < -origin || offset > INT64_MAX / 2 - origin) return -1;
    return position_ = origin + offset;
  }

  int64_t read(void* out, int64_t count) {
    constexpr int64_t kBufferBytes = 1 << 15;
    if (count <= 0) return 0;
    if (position_ < buffer_start_ || position_ + count > buffer_start_ + std::ssize(buffer_)) {
      buffer_ = bytes_.read(position_, std::max(count, kBufferBytes));
      buffer_start_ = position_;
    }
    const size_t got = buffer_.copy(static_cast<char*>(out), count, position_ - buffer_start_);
    position_ += static_cast<int64_t>(got);
    return static_cast<int64_t>(got);
  }

  // An exception must not unwind through a C library, so this saves it and reports the end of the
  // file. Call raise_failure() before trusting the library's result.
  int64_t read_for_library(void* out, int64_t count) noexcept {
    try {
      if (!failure_) return read(out, count);
    } catch (...) {
      failure_ = std::current_exception();
    }
    return 0;
  }
  void raise_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  ByteRange bytes_;
  std::exception_ptr failure_;
  std::string buffer_;
  int64_t position_ = 0, buffer_start_ = 0;
};

}  // namespace headroom::io
