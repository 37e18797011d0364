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

// Streams members into a new archive, uncompressed. The same members give the same bytes. Use it
// within until_written.
class ArchiveWriter {
 public:
  enum class Format { kTar, kZip };

  ArchiveWriter(fs::path path, Format format);

  // Starts a member, whose `size` bytes append() then gives.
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
  std::exception_ptr failure_;  // It may not cross the library.
  std::unique_ptr<archive, int (*)(archive*)> writer_;
};

}  // namespace headroom::io
