#pragma once

#include <string>
#include <vector>

#include "data/sources/matrices/matrix.h"
#include "data/store/hdf5_file.h"

namespace headroom::data {

// Reads the datasets of an HDF5 file that h5py wrote. Every failure but an IoError is a BadInput.
// It holds HDF5's lock, so other threads cannot use the library until it is destroyed.
class Hdf5Arrays {
 public:
  explicit Hdf5Arrays(const fs::path& path);

  // rows() and blobs() return fewer than `count` items if the dataset ends first.
  Matrix rows(const std::string& key, int64_t first, int64_t count) const;
  // Reads a dataset of byte strings, or a scalar dataset that holds one opaque blob.
  std::vector<std::string> blobs(const std::string& key, int64_t first, int64_t count) const;
  int64_t integer(const std::string& key) const;

 private:
  class Dataset;

  fs::path path_;
  int64_t file_bytes_;
  Hdf5File file_;
};

}  // namespace headroom::data
