#include "kernels/overrides.h"

namespace headroom::kernels {

int code_capability(int card) {
  int newest = 0;
  for (const int architecture : {__CUDA_ARCH_LIST__}) {
    if (architecture / 10 <= card) newest = architecture / 10;
  }
  return newest > 0 ? newest : card;  // A card with no code at all is refused elsewhere.
}

}  // namespace headroom::kernels
