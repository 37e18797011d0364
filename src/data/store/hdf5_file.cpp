#include "data/store/hdf5_file.h"

#include <hdf5.h>

#include <bit>
#include <utility>

#include "base/error.h"
#include "data/store/hdf5_driver.h"
#include "data/store/hdf5_handle.h"
#include "data/store/store.h"

namespace headroom::data {
namespace {

static_assert(std::endian::native == std::endian::little);

std::mutex library_mutex;

hid_t id_of(Hdf5File::Type type) {
  switch (type) {
    case Hdf5File::Type::kUint8: return H5T_STD_U8LE;
    case Hdf5File::Type::kUint32: return H5T_STD_U32LE;
    case Hdf5File::Type::kInt64: return H5T_STD_I64LE;
    case Hdf5File::Type::kUint64: return H5T_STD_U64LE;
    case Hdf5File::Type::kFloat32: return H5T_IEEE_F32LE;
  }
  return -1;
}

// HDF5's stack of errors ends with the cause.
std::string last_error() {
  std::string cause = "unknown error";
  const auto keep = [](unsigned, const H5E_error2_t* error, void* text) -> herr_t {
    if (error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, keep, &cause);
  return cause;
}

}  // namespace

Hdf5File::Hdf5File(fs::path path, Mode mode)
    : lock_(library_mutex), path_(std::move(path)), mode_(mode) {
  // HDF5's clean-up at exit crashes on a file that it has failed to close.
  H5dont_atexit();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  const Handle access(H5Pcreate(H5P_FILE_ACCESS), H5Pclose);
  // Our driver takes no file locks. They fail on some cluster file systems, and immutable files do
  // not need them.
  checked(hdf5_driver::use_in(access));
  // From the 1.8 format on, HDF5 checksums its own metadata. With older formats it trusts damaged
  // metadata.
  if (mode == Mode::kCreate) checked(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18));
  const Handle creation(checked(H5Pcreate(H5P_FILE_CREATE)), H5Pclose);
  checked(H5Pset_obj_track_times(creation, false));  // No timestamps on the root group.
  file_ = checked(mode == Mode::kRead ? H5Fopen(path_.c_str(), H5F_ACC_RDONLY, access)
                                      : H5Fcreate(path_.c_str(), H5F_ACC_TRUNC, creation, access));
}

Hdf5File::~Hdf5File() {
  if (file_ >= 0) H5Fclose(file_);
}

void Hdf5File::close() {
  checked(H5Fclose(std::exchange(file_, -1)));
  hdf5_driver::raise_failure();
}

void Hdf5File::write(const char* name, Type type, const std::vector<size_t>& shape,
                     const void* data) {
  const std::vector<hsize_t> dims(shape.begin(), shape.end());
  const Handle space(checked(H5Screate_simple(std::ssize(dims), dims.data(), nullptr)), H5Sclose);
  const Handle creation(checked(H5Pcreate(H5P_DATASET_CREATE)), H5Pclose);
  // Leave out timestamps, so that the same data gives the same bytes.
  checked(H5Pset_obj_track_times(creation, false));
  Handle dataset(
      checked(H5Dcreate2(file_, name, id_of(type), space, H5P_DEFAULT, creation, H5P_DEFAULT)),
      H5Dclose);
  if (shape[0] > 0) checked(H5Dwrite(dataset, id_of(type), H5S_ALL, H5S_ALL, H5P_DEFAULT, data));
  checked(dataset.close());
}

void Hdf5File::write_attribute(const char* name, const std::string& text) {
  const Handle type(checked(H5Tcopy(H5T_C_S1)), H5Tclose);
  checked(H5Tset_size(type, text.size() + 1));
  const Handle space(checked(H5Screate(H5S_SCALAR)), H5Sclose);
  Handle attribute(checked(H5Acreate2(file_, name, type, space, H5P_DEFAULT, H5P_DEFAULT)),
                   H5Aclose);
  checked(H5Awrite(attribute, type, text.c_str()));
  checked(attribute.close());
}

bool Hdf5File::has(const char* name) const {
  return checked(H5Lexists(file_, name, H5P_DEFAULT)) > 0;
}

Hdf5File::Extent Hdf5File::locate(const char* name, Type type) const {
  const Handle dataset(checked(H5Dopen2(file_, name, H5P_DEFAULT)), H5Dclose);
  const Handle stored_type(checked(H5Dget_type(dataset)), H5Tclose);
  const auto bytes = static_cast<int64_t>(H5Dget_storage_size(dataset));
  const haddr_t start = H5Dget_offset(dataset);
  hdf5_driver::raise_failure();
  if (bytes == 0) return {};
  if (start == HADDR_UNDEF || H5Tequal(stored_type, id_of(type)) <= 0) {
    refuse("{}: `{}` has been compressed, chunked or converted. {}", path_.string(), name,
           kShardRemedy);
  }
  return {static_cast<int64_t>(start), bytes};
}

int64_t Hdf5File::checked(int64_t result) const {
  if (result >= 0) return result;
  hdf5_driver::raise_failure();
  if (mode_ == Mode::kRead) {
    refuse("{}: cannot read this shard ({}). {}", path_.string(), last_error(), kShardRemedy);
  }
  fail("cannot write {} ({}). Check the free space and the permissions.", path_.string(),
       last_error());
}

}  // namespace headroom::data
