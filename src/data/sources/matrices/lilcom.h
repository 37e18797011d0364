#pragma once

#include <string_view>

#include "data/sources/matrices/matrix.h"

namespace headroom::data {

// lilcom predicts each value from earlier ones, with coefficients that often add up to more than 1.
// So a decoder that rounds differently from the writer can drift by any amount. The format does not
// record whether the writer's compiler used fused multiply-adds.
enum class LilcomRounding { kUnknown, kSeparate, kFused };

// If `rounding` is unknown, this decodes both ways. If one way clearly drifts, it sets `rounding`
// to the other. Throws a BadInput for damaged data; `name` is for the message.
Matrix decode_lilcom(std::string_view bytes, std::string_view name, LilcomRounding& rounding);

}  // namespace headroom::data
