#pragma once

#include <hdf5.h>

// An HDF5 file driver that routes the library's reads and writes through io/. On its own, HDF5
// reports a failed read as damage, drops the errors of some writes, and can crash after failing to
// close a file. Call these functions only while an Hdf5File is open, because it holds the library's
// lock.
namespace headroom::data::hdf5_driver {

// Selects this driver in the access property list of the next file to be opened, and clears any
// earlier failure.
herr_t use_in(hid_t access);

// Throws the first I/O error since use_in(). HDF5 is never told that a write failed, so call this
// after closing a new file, and before concluding from a failed read that a file is damaged.
void raise_failure();

}  // namespace headroom::data::hdf5_driver
