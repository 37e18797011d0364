#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <string_view>

#include "io/files.h"
#include "io/writer.h"

struct archive;

namespace headroom::io {

// Streams members into a new, uncompressed archive. The same members always give the same bytes.
// Use it within until_written().
class ArchiveWriter {
 public:
  enum class Format { kTar, kZip };

  ArchiveWriter(fs::path path, Format format);

  // Starts a member. Pass its `size` bytes to append() afterwards.
  void begin(const std::string& name, int64_t size);
  void append(std::string_view bytes);
  void add(const std::string& name, std::string_view contents);
  void add_file(const fs::path& file);
  // Flushes the file to the disk.
  void finish();

 private:
  void check(bool succeeded) const;

  fs::path path_;
  Writer file_;
  std::exception_ptr failure_;  // Held here, because it must not unwind through libarchive.
  std::unique_ptr<archive, int (*)(archive*)> writer_;
};

}  // namespace headroom::io
