#pragma once

#include "data/sources/matrices/matrix.h"
#include "io/byte_range.h"

namespace headroom::data {

bool is_npy(const io::ByteRange& bytes);

// A NumPy file of two axes, in float16, float32 or float64. Throws a BadInput.
Matrix read_npy(const io::ByteRange& bytes);

}  // namespace headroom::data
