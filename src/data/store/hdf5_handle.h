#pragma once

#include <hdf5.h>

#include <utility>

namespace headroom::data {

// Owns an HDF5 object, and closes it on destruction. Use it only while an Hdf5File is open, because
// that holds the library's lock.
class Handle {
 public:
  Handle(hid_t id, herr_t (*closer)(hid_t)) : id_(id), close_(closer) {}
  ~Handle() {
    if (id_ >= 0) close_(id_);
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  operator hid_t() const { return id_; }
  // Call this on an object that was written to, and check the result: closing writes out buffered
  // data.
  herr_t close() { return close_(std::exchange(id_, -1)); }

 private:
  hid_t id_;
  herr_t (*close_)(hid_t);
};

}  // namespace headroom::data
