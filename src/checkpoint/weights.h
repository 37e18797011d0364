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

// The part of the frozen weights that one rank saves. In bf16 or fp16 the device holds only rounded
// copies, so the host keeps the fp32 values.
struct FrozenShare {
  FrozenShare() = default;
  FrozenShare(const graph::ParameterSet& parameters, DType type, int rank, int ranks);

  optim::Span span;
  std::vector<float> values;  // Empty in fp32.
};

// Loads the weights and running statistics, and also the optimizer's master weights and the frozen
// share if those are given. Tensors are streamed, so neither the host nor the device holds a second
// copy. Refuses tensors that are missing, left over or of another shape. Returns the checksum of
// the values.
uint64_t load_weights(const formats::TensorSource& source, const graph::ParameterSet& parameters,
                      graph::ModelState& state, optim::Optimizer* optimizer = nullptr,
                      FrozenShare* frozen = nullptr);
void initialize_weights(uint64_t seed, const graph::ParameterSet& parameters,
                        graph::ModelState& state, optim::Optimizer* optimizer = nullptr,
                        FrozenShare* frozen = nullptr);

}  // namespace headroom::checkpoint
