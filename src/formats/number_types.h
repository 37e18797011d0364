#pragma once

#include <bit>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "kernels/fp16.h"

// The types that a file's tensors may have, under safetensors' names for them.
namespace headroom::formats {

static_assert(std::endian::native == std::endian::little);

// Calls `use` with a value of the C++ type that `dtype` names. Returns false for an unknown name.
template <class Use>
bool with_dtype(std::string_view dtype, const Use& use) {
  const auto is = [&](std::string_view name, auto value) {
    if (dtype == name) use(value);
    return dtype == name;
  };
  return is("F32", float{}) || is("F16", kernels::Fp16{}) || is("BF16", kernels::Bf16{}) ||
         is("F64", double{}) || is("I32", int32_t{}) || is("I64", int64_t{});
}

// Reads `count` numbers of type `dtype` through `fetch(out, bytes)`, and converts them to floats.
// `file` and `tensor` are for error messages.
template <class Fetch>
std::vector<float> read_as_floats(std::string_view dtype, int64_t count, std::string_view file,
                                  std::string_view tensor, const Fetch& fetch) {
  std::vector<float> values(count);
  const bool known = with_dtype(dtype, [&]<class Stored>(Stored) {
    std::vector<Stored> stored(count);
    fetch(reinterpret_cast<char*>(stored.data()), count * static_cast<int64_t>(sizeof(Stored)));
    for (int64_t i = 0; i < count; ++i) values[i] = static_cast<float>(stored[i]);
  });
  if (!known)
    refuse("{}: {} has type {}. Save the model in F32, BF16 or F16.", file, tensor, dtype);
  return values;
}

}  // namespace headroom::formats
