#pragma once

#include <hdf5.h>

#include <utility>

namespace headroom::data {

// Closes one of HDF5's objects. Use it only while an Hdf5File is open, which locks the library.
class Handle {
 public:
  Handle(hid_t id, herr_t (*closer)(hid_t)) : id_(id), close_(closer) {}
  ~Handle() {
    if (id_ >= 0) close_(id_);
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  operator hid_t() const { return id_; }
  // For what was written to: closing writes the rest.
  herr_t close() { return close_(std::exchange(id_, -1)); }

 private:
  hid_t id_;
  herr_t (*close_)(hid_t);
};

}  // namespace headroom::data
