#pragma once

#include "kernels/types.h"

namespace headroom::kernels {

// Zipformer's code for relative positions, which tells near ones apart finely and far ones hardly.
// Row n is for a query that lies n - rows / 2 after its key.
struct CompactPositions {
  Pointer table;
  int rows, width;
  RandomKey key;  // Of the dropout, which does not depend on the number of rows.
  float dropout;
};

}  // namespace headroom::kernels
