#pragma once

#include "data/sources/matrices/matrix.h"
#include "io/byte_range.h"

namespace headroom::data {

// The matrix at the start of the bytes, after its key in an ark: binary, compressed or text.
// Throws a BadInput.
Matrix read_kaldi_matrix(const io::ByteRange& bytes);

}  // namespace headroom::data
