#include "data/sources/matrices/hdf5_arrays.h"

#include <algorithm>

#include "base/bad_input.h"
#include "data/store/hdf5_driver.h"
#include "data/store/hdf5_handle.h"
#include "io/byte_range.h"
#include "io/retry.h"

namespace headroom::data {
namespace {

Hdf5File opened(const fs::path& path) {
  try {
    return {path, Hdf5File::Mode::kRead};
  } catch (const IoError&) {
    throw;
  } catch (const Error&) {
    reject_matrix(path.string(), "are truncated, or not in HDF5's format");
  }
}

}  // namespace

class Hdf5Arrays::Dataset {
 public:
  Dataset(const Hdf5Arrays& file, const std::string& key)
      : name(fmt::format("{}:{:.200}", file.path_.string(), key)),
        handle(H5Dopen2(file.file_.id(), key.c_str(), H5P_DEFAULT), H5Dclose),
        space(H5Dget_space(handle), H5Sclose),
        type(H5Dget_type(handle), H5Tclose) {
    hdf5_driver::raise_failure();
    if (handle < 0) reject(kMissingFeatures, "there is no dataset {}. Check the key.", name);
    shape.resize(checked(H5Sget_simple_extent_ndims(space)));
    checked(H5Sget_simple_extent_dims(space, shape.data(), nullptr));
  }

  int64_t checked(int64_t result) const {
    hdf5_driver::raise_failure();
    if (result < 0) reject_matrix(name, "are damaged, or not what their storage type says");
    return result;
  }

  // Narrows `shape` to a part of the first axis, which read() then gives.
  void select(int64_t first, int64_t count) {
    std::vector<hsize_t> start(shape.size());
    start[0] = std::min<hsize_t>(first, shape[0]);
    shape[0] = std::min<hsize_t>(count, shape[0] - start[0]);
    if (shape[0] == 0) return;
    checked(
        H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, shape.data(), nullptr));
  }

  void read(hid_t as_type, void* out) const {
    const Handle memory(H5Screate_simple(std::ssize(shape), shape.data(), nullptr), H5Sclose);
    checked(H5Dread(handle, as_type, memory, space, H5P_DEFAULT, out));
  }

  const std::string name;
  const Handle handle, space, type;
  std::vector<hsize_t> shape;
};

Hdf5Arrays::Hdf5Arrays(const fs::path& path)
    : path_(path), file_bytes_(io::ByteRange(path, kMissingFeatures).size()), file_(opened(path)) {}

Matrix Hdf5Arrays::rows(const std::string& key, int64_t first, int64_t count) const {
  Dataset dataset(*this, key);
  if (dataset.shape.size() != 2) reject_matrix(dataset.name, "are not a matrix of frames");
  dataset.select(first, count);
  if (dataset.shape[0] == 0) return {};
  Matrix matrix{.columns = static_cast<int64_t>(dataset.shape[1])};
  matrix.values.resize(
      checked_values(static_cast<int64_t>(dataset.shape[0]), matrix.columns, dataset.name));
  dataset.read(H5T_NATIVE_FLOAT, matrix.values.data());
  return matrix;
}

std::vector<std::string> Hdf5Arrays::blobs(const std::string& key, int64_t first,
                                           int64_t count) const {
  Dataset dataset(*this, key);
  if (dataset.shape.empty() && H5Tget_class(dataset.type) == H5T_OPAQUE) {
    const auto bytes = static_cast<int64_t>(H5Tget_size(dataset.type));
    dataset.checked(file_bytes_ - bytes);
    std::string blob(bytes, '\0');
    dataset.read(dataset.type, blob.data());
    return {blob};
  }
  if (dataset.shape.size() != 1) dataset.checked(-1);
  dataset.select(first, std::min(count, file_bytes_));
  if (dataset.shape[0] == 0) return {};
  const Handle bytes_type(H5Tvlen_create(H5T_NATIVE_UINT8), H5Tclose);
  std::vector<hvl_t> items(dataset.shape[0]);
  dataset.read(bytes_type, items.data());
  std::vector<std::string> blobs;
  for (const hvl_t& item : items) {
    blobs.emplace_back(static_cast<const char*>(item.p), item.len);
    H5free_memory(item.p);
  }
  return blobs;
}

int64_t Hdf5Arrays::integer(const std::string& key) const {
  const Dataset dataset(*this, key);
  if (!dataset.shape.empty()) dataset.checked(-1);
  int64_t value = 0;
  dataset.read(H5T_NATIVE_INT64, &value);
  return value;
}

}  // namespace headroom::data
