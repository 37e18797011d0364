#pragma once

#include <string_view>

#include "data/sources/matrices/matrix.h"

namespace headroom::data {

// lilcom predicts each value from earlier ones, by coefficients that often add up to more than 1.
// So a decoder that rounds otherwise than the writer can drift by any amount, and the format
// does not say whether the writer's compiler fused multiplications with additions.
enum class LilcomRounding { kUnknown, kSeparate, kFused };

// If `rounding` is unknown, this decodes both ways, and sets it if one of them clearly drifts.
// Throws a BadInput, which calls the bytes `name`.
Matrix decode_lilcom(std::string_view bytes, std::string_view name, LilcomRounding& rounding);

}  // namespace headroom::data
