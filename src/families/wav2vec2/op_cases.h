#pragma once

#include <vector>

#include "ops/op_case.h"

namespace headroom::wav2vec2 {

// The ops that only this family uses, for `selftest`.
std::vector<ops::OpCase> op_cases();

}  // namespace headroom::wav2vec2
