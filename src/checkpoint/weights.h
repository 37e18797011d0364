#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "formats/tensor_source.h"
#include "graph/runtime/model_state.h"
#include "optim/optimizer.h"

namespace headroom::checkpoint {

// A part of a tensor.
struct TensorChunk {
  const graph::NamedTensor& tensor;
  int64_t first, count;

  int64_t flat_offset() const { return tensor.offset + first; }
};

// The parts of `tensors` that lie in `spans` of their flat buffer, in order.
std::vector<TensorChunk> chunks_of(const std::vector<graph::NamedTensor>& tensors,
                                   const std::vector<optim::Span>& spans);
inline std::vector<optim::Span> spans_of(const std::vector<optim::Slice>& slices) {
  return {slices.begin(), slices.end()};
}

// The part of the frozen weights that one rank saves. In bf16 or fp16 the device holds only rounded
// copies, so the host keeps the fp32 values. It is empty if they are a base model's.
struct FrozenShare {
  FrozenShare() = default;
  FrozenShare(const optim::Partition& partition, DType type, int seat);

  std::vector<optim::Slice> slices;  // They start at places in `values`.
  std::vector<float> values;         // Empty in fp32.
};

// Where a rank keeps weights: in the model's state and, while it trains, in the optimizer's master
// weights and its frozen share.
struct Destination {
  graph::ModelState& state;
  optim::Optimizer* optimizer = nullptr;
  FrozenShare* frozen = nullptr;

  // The values must lie within one span that the state holds.
  void set(int64_t flat_offset, std::span<const float> values) const;
};

// Refuses weights of this tensor that the type cannot hold.
void require_in_range(DType type, std::span<const float> values, const std::string& tensor,
                      const std::string& origin);

// Loads the running statistics, and those weights that the state holds. Tensors are streamed, so
// neither the host nor the device holds a second copy. Refuses tensors that are missing, left over
// or of another shape. Returns a checksum that is the same on all ranks with the same source.
uint64_t load_weights(const formats::TensorSource& source, const graph::ParameterSet& parameters,
                      const Destination& destination);

void initialize_weights(uint64_t seed, const graph::ParameterSet& parameters,
                        const Destination& destination);

}  // namespace headroom::checkpoint
