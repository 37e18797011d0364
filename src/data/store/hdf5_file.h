#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "io/files.h"

namespace headroom::data {

// An HDF5 file of plain arrays: contiguous, uncompressed and little-endian, so that they can be
// read without the library. Not every build of HDF5 is thread-safe, so only one such file is open
// at a time; other threads wait.
class Hdf5File {
 public:
  enum class Mode { kRead, kCreate };
  enum class Type { kUint8, kUint32, kInt64, kUint64, kFloat32 };

  // Where an array lies in the file.
  struct Extent {
    int64_t start = 0, bytes = 0;
  };

  Hdf5File(fs::path path, Mode mode);
  ~Hdf5File();
  Hdf5File(const Hdf5File&) = delete;
  Hdf5File& operator=(const Hdf5File&) = delete;

  void write(const char* name, Type type, const std::vector<size_t>& shape, const void* data);
  void write_attribute(const char* name, const std::string& text);
  // Flushes the file to the disk. Create a file within io::until_written.
  void close();

  bool has(const char* name) const;
  Extent locate(const char* name, Type type) const;
  // HDF5's id of the file, for reading files that other programs wrote.
  int64_t id() const { return file_; }

 private:
  // Gives `result` back, unless it is negative, which is how HDF5 reports a failure.
  int64_t checked(int64_t result) const;

  std::unique_lock<std::mutex> lock_;
  fs::path path_;
  Mode mode_;
  int64_t file_ = -1;
};

}  // namespace headroom::data
