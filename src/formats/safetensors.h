#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include <memory>
#include "io/files.h"
#include "io/reader.h"
#include "io/writer.h"

namespace headroom::formats {

using Dimensions = std::vector<int64_t>;
using Metadata = std::map<std::string, std::string>;

std::string to_string(const Dimensions& shape);

// Reads tensors on demand. Refuses a truncated or malformed file.
class SafetensorsReader {
 public:
  struct Entry {
    std::string dtype;
    Dimensions shape;
    int64_t size;      // In elements.
    int64_t position;  // The byte offset in the file.
  };

  // Unless it `keeps_open` the file, or if very many others do, it opens it for each read.
  explicit SafetensorsReader(fs::path path, bool keeps_open = false);

  const fs::path& path() const { return path_; }
  const std::map<std::string, Entry>& entries() const { return entries_; }
  const Metadata& metadata() const { return metadata_; }

  // Reads elements of a tensor of any supported type, converted to floats.
  std::vector<float> read(const std::string& name, int64_t first, int64_t count) const;
  std::vector<float> read(const std::string& name) const { return read(name, 0, entry(name).size); }
  const Entry& entry(const std::string& name) const;

 private:
  std::shared_ptr<const io::Reader> open() const;

  fs::path path_;
  std::shared_ptr<const io::Reader> file_;
  std::map<std::string, Entry> entries_;
  Metadata metadata_;
};

// Streams float tensors into a file, in the order that they were listed. Use it within
// io::until_written.
class SafetensorsWriter {
 public:
  using Listing = std::vector<std::pair<std::string, Dimensions>>;

  // `metadata` only reserves room in the header. The metadata given to finish() must not be longer.
  SafetensorsWriter(fs::path path, Listing tensors, const Metadata& metadata);
  void append(std::span<const float> values);
  // Flushes the file to the disk.
  void finish(const Metadata& metadata);

 private:
  std::string header(const Metadata& metadata) const;

  Listing tensors_;
  uint64_t header_bytes_, data_bytes_ = 0, unsynced_bytes_ = 0;
  io::Writer file_;
};

}  // namespace headroom::formats
