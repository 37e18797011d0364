#pragma once

#include <algorithm>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "formats/safetensors.h"

namespace headroom::formats {

// Named tensors, whose values are read a chunk at a time.
class TensorSource {
 public:
  virtual ~TensorSource() = default;

  virtual std::string origin() const = 0;
  virtual std::map<std::string, Dimensions> shapes() const = 0;
  virtual std::vector<float> read(const std::string& name, int64_t first, int64_t count) const = 0;
};

// The most elements that pass through the host at a time.
inline constexpr int64_t kChunkSize = 1 << 20;

inline int64_t element_count(const Dimensions& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

// Calls `use(first, count)` for each chunk of a tensor.
template <class Use>
void for_each_chunk(const Dimensions& shape, const Use& use) {
  const int64_t size = element_count(shape);
  for (int64_t first = 0; first < size; first += kChunkSize)
    use(first, std::min(kChunkSize, size - first));
}

}  // namespace headroom::formats
