#pragma once

#include "kernels/fp16.h"
#include "kernels/types.h"

namespace headroom::kernels {

// Calls `use` with a value of the C++ type that stands for `type`.
template <class Use>
void with_element(DType type, const Use& use) {
  switch (type) {
    case DType::kF32: return use(float{});
    case DType::kBf16: return use(Bf16{});
    case DType::kF16: return use(Fp16{});
    case DType::kF64: return use(double{});
  }
}

}  // namespace headroom::kernels
