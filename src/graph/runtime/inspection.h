#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/runtime/execution.h"

namespace headroom::graph {

struct NonFinite {
  std::string op;
  // The affected utterances of the micro-batch, or all of them if that is not known.
  std::vector<int> utterances;
};

// Looks at what an instruction has just written: its result, or its inputs' and parameters'
// gradients. It waits for the device, so it is for diagnosis only. A loss may be infinite.
std::optional<NonFinite> find_non_finite(const Execution& execution, int instruction);

// Says where it was found and, in fp16, what to do about it.
std::string describe(const NonFinite& found, DType type);

struct Bytes {
  Pointer first;
  int64_t count;  // A multiple of 4.
};
// A checksum of device memory, which any one flipped bit changes.
uint32_t sum_of_words(Device& device, std::span<const Bytes> parts);

}  // namespace headroom::graph
