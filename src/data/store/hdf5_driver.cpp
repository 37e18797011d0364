#include "data/store/hdf5_driver.h"

#if __has_include(<H5FDdevelop.h>)
#include <H5FDdevelop.h>
#endif

#include <algorithm>
#include <exception>
#include <memory>
#include <optional>

#include "io/reader.h"
#include "io/writer.h"

namespace headroom::data::hdf5_driver {
namespace {

std::exception_ptr first_failure;

// Runs `work` and saves its exception, which must not unwind through HDF5. After the first failure,
// all further work is skipped.
template <class Work>
bool passes(const Work& work) {
  try {
    if (!first_failure) work();
  } catch (...) {
    first_failure = std::current_exception();
  }
  return !first_failure;
}

struct OpenFile : H5FD_t {
  OpenFile() : H5FD_t{} {}

  std::optional<io::Reader> reader;  // Exactly one of `reader` and `writer` is set.
  std::optional<io::Writer> writer;
  haddr_t allocated = 0, size = 0;
};

OpenFile& own(H5FD_t* file) { return *static_cast<OpenFile*>(file); }
const OpenFile& own(const H5FD_t* file) { return *static_cast<const OpenFile*>(file); }

H5FD_t* open_file(const char* name, unsigned flags, hid_t /*access*/, haddr_t /*most*/) {
  std::unique_ptr<OpenFile> opened;
  passes([&] {
    auto file = std::make_unique<OpenFile>();
    if ((flags & H5F_ACC_TRUNC) != 0) {
      file->writer.emplace(name);
    } else {
      // Before HDF5 creates a file, it tries to open it, to see whether it has it open already.
      if ((flags & H5F_ACC_RDWR) != 0) return;
      // HDF5 also probes several paths for the file that an external link names.
      if (io::means_absent(file->reader.emplace(name).refusal())) return;
      file->reader->require_open("it");
      if (!file->reader->is_plain()) return;
      file->size = file->reader->size();
    }
    opened = std::move(file);
  });
  return opened.release();
}

herr_t close_file(H5FD_t* handle) {
  const std::unique_ptr<OpenFile> file(&own(handle));
  passes([&] {
    if (!file->writer) return;
    file->writer->resize(static_cast<int64_t>(file->size));
    file->writer->sync_and_close();
  });
  return 0;
}

// Bytes beyond the end of the file read as zeros.
herr_t read_bytes(H5FD_t* handle, H5FD_mem_t /*type*/, hid_t /*transfer*/, haddr_t address,
                  size_t size, void* out) {
  const OpenFile& file = own(handle);
  char* const bytes = static_cast<char*>(out);
  const auto start = static_cast<int64_t>(address), count = static_cast<int64_t>(size);
  int64_t got = 0;
  const bool passed = passes([&] {
    if (address >= file.size) return;
    if (file.reader) got = file.reader->read(start, count, bytes);
    if (file.writer) got = file.writer->read_back(start, count, bytes);
  });
  std::fill(bytes + got, bytes + count, 0);
  return passed || file.writer ? 0 : -1;
}

herr_t write_bytes(H5FD_t* handle, H5FD_mem_t /*type*/, hid_t /*transfer*/, haddr_t address,
                   size_t size, const void* bytes) {
  OpenFile& file = own(handle);
  if (!file.writer) return -1;
  passes([&] {
    if (file.writer)
      file.writer->write_at(static_cast<int64_t>(address), {static_cast<const char*>(bytes), size});
  });
  file.size = std::max<haddr_t>(file.size, address + size);
  return 0;
}

// This driver produces files that are byte for byte the same as those of HDF5's default driver.
H5FD_class_t description() {
  H5FD_class_t driver{};
#ifdef H5FD_CLASS_VERSION
  driver.version = H5FD_CLASS_VERSION;
  // Any value outside HDF5's reserved range will do, because no file records it.
  driver.value = H5_VFD_RESERVED + 104;
#endif
  driver.name = "headroom";
  driver.maxaddr = INT64_MAX;
  driver.fc_degree = H5F_CLOSE_WEAK;
  driver.open = open_file;
  driver.close = close_file;
  driver.read = read_bytes;
  driver.write = write_bytes;
  driver.query = [](const H5FD_t*, unsigned long* features) -> herr_t {
    *features = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_ACCUMULATE_METADATA |
                H5FD_FEAT_DATA_SIEVE | H5FD_FEAT_AGGREGATE_SMALLDATA;
    return 0;
  };
  driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t) { return own(file).allocated; };
  driver.set_eoa = [](H5FD_t* file, H5FD_mem_t, haddr_t end) -> herr_t {
    own(file).allocated = end;
    return 0;
  };
  driver.get_eof = [](const H5FD_t* file, H5FD_mem_t) { return own(file).size; };
  driver.truncate = [](H5FD_t* file, hid_t, hbool_t) -> herr_t {
    if (own(file).writer) own(file).size = own(file).allocated;
    return 0;
  };
  const H5FD_mem_t free_lists[] = H5FD_FLMAP_DICHOTOMY;
  std::ranges::copy(free_lists, driver.fl_map);
  return driver;
}

}  // namespace

herr_t use_in(hid_t access) {
  static const H5FD_class_t driver = description();
  static const hid_t id = H5FDregister(&driver);
  first_failure = nullptr;
  return H5Pset_driver(access, id, nullptr);
}

void raise_failure() {
  if (first_failure) std::rethrow_exception(first_failure);
}

}  // namespace headroom::data::hdf5_driver
