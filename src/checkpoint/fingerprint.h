#pragma once

#include <span>
#include <string>

#include <utility>
#include "base/checksum.h"
#include "formats/tensor_source.h"

namespace headroom::checkpoint {

// Identifies a model's weights, whichever files they are in. It is a sum over the tensors, so ranks
// can divide them.
class Fingerprint {
 public:
  // Give it each tensor's chunks in order, as formats::for_each_chunk cuts them.
  void add(const std::string& tensor, int64_t first, std::span<const float> chunk) {
    if (first == 0) earlier_ += std::exchange(chain_, checksum(tensor));
    chain_ = checksum(chunk.data(), chunk.size_bytes(), chain_);
  }
  uint64_t value() const { return earlier_ + chain_; }

 private:
  uint64_t earlier_ = 0, chain_ = 0;
};

// The terms of every `readers`th tensor, from number `reader` on.
uint64_t fingerprint_of(const formats::TensorSource& weights, int reader = 0, int readers = 1);

}  // namespace headroom::checkpoint
