#pragma once

#include "data/sources/matrices/matrix.h"
#include "io/byte_range.h"

namespace headroom::data {

// Reads a Kaldi matrix in binary, compressed or text form. `bytes` must start just after the
// matrix's key in the ark. Throws a BadInput if the matrix is malformed.
Matrix read_kaldi_matrix(const io::ByteRange& bytes);

}  // namespace headroom::data
