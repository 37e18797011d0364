#pragma once

#include <type_traits>

#include "kernels/fp16.h"
#include "kernels/types.h"

namespace headroom::kernels {

template <class T>
constexpr DType type_of() {
  if (sizeof(T) == 2) return std::is_same_v<T, Bf16> ? DType::kBf16 : DType::kF16;
  return sizeof(T) == 4 ? DType::kF32 : DType::kF64;
}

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
