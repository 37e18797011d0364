#pragma once

#include "formats/schema.h"
#include "kernels/types.h"

// What the keys of several families have in common.
namespace headroom::nn {

// The ranges of any key that counts a layer's channels, and of any dropout rate.
inline constexpr Range kWidth = {1, 32768}, kDropoutRate = {0, 0.95};

inline void declare_activation(Schema& schema, std::string key, kernels::Activation& field,
                               std::string help) {
  schema.add_choice(std::move(key), field, {"identity", "relu", "silu", "tanh"}, std::move(help));
}

}  // namespace headroom::nn
