#pragma once

#include <vector>

#include "ops/op_case.h"

namespace headroom::zipformer {

// The ops that only this family uses, for `selftest`.
std::vector<ops::OpCase> op_cases();

}  // namespace headroom::zipformer
