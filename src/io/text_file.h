#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>

#include "base/units.h"
#include "io/files.h"

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's.

namespace headroom::io {

inline constexpr int64_t kMaxLineBytes = 4 * kMiB;

struct Line {
  int64_t number = 0;  // From 1.
  std::string text;    // Without the newline. Only a prefix is kept if the line is too long.
  bool too_long = false;

  // Throws a BadInput if the line is too long, or is not UTF-8.
  void check() const;
  bool is_blank() const;
};

// Streams a text file as UTF-8 with \n line ends, even if it has a byte-order mark, CRLF or CR line
// ends, or gzip compression. A byte-order mark selects the encoding; the default is UTF-8. Invalid
// UTF-8 is passed through, for Line::check() to find.
class TextFile {
 public:
  // Refuses a file that is missing, binary or a Git LFS pointer. Any later read may refuse a
  // damaged gzip file.
  explicit TextFile(const fs::path& path);

  // The next byte, or EOF.
  int peek() {
    while (next_ == block_.size()) {
      if (!take_block(read_block())) return EOF;
    }
    return static_cast<unsigned char>(block_[next_]);
  }
  int get() {
    const int byte = peek();
    next_ += byte != EOF;
    line_ += byte == '\n';
    return byte;
  }

  // Returns nullopt at the end of the file.
  std::optional<Line> next_line();
  std::optional<Line> next_filled_line();  // Skips blank lines.
  // Reads the rest of the file, and returns the checksum of that text.
  uint64_t checksum(uint64_t seed = 0);

  // The line number of the next byte, counted from 1.
  int64_t line() const { return line_; }

 private:
  // These two give an errno, or 0.
  int open_at_position();
  int try_reading(std::string& bytes);
  std::string read_block();
  std::string converted(const std::string& bytes);
  bool take_block(std::string bytes);

  fs::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  int64_t position_ = 0;                             // In unpacked bytes.
  std::unique_ptr<void, int (*)(void*)> converter_;  // An iconv_t; null for UTF-8.
  std::string block_;
  size_t next_ = 0;
  int64_t line_ = 1;
  std::string unconverted_;  // The first bytes of a character that was split between two blocks.
  bool after_return_ = false;
};

}  // namespace headroom::io
