#pragma once

#include "kernels/types.h"

namespace headroom::kernels {

// The compact relative positional encoding of Yao et al. (2024), which resolves small offsets
// finely and large ones coarsely. Row n is for a query that lies n - rows / 2 frames after its key.
struct CompactPositions {
  Pointer table;
  int rows, width;
  RandomKey key;  // Seeds the dropout mask, which does not depend on the number of rows.
  float dropout;

  Traffic traffic() const { return {area(rows, width)}; }
};

}  // namespace headroom::kernels
