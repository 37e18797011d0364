#pragma once

#include <vector>

#include "ops/op_case.h"

namespace headroom::whisper {

std::vector<ops::OpCase> op_cases();

}  // namespace headroom::whisper
