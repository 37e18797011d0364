#pragma once

#include <hdf5.h>

// Sends HDF5's own reads and writes through io/. HDF5 reports a failed read as damage, drops
// the errors of some writes, and can crash after it has failed to close a file. Use these only
// while an Hdf5File is open, which locks the library.
namespace headroom::data::hdf5_driver {

// For the file that is opened next. Forgets any earlier failure.
herr_t use_in(hid_t access);

// Throws the first I/O error since then. HDF5 is told of no write that fails, so call it after
// closing a new file, and before believing that a read has found damage.
void raise_failure();

}  // namespace headroom::data::hdf5_driver
