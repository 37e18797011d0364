#include "checkpoint/weights.h"

#include <cmath>

#include "base/checksum.h"
#include "checkpoint/tensor_match.h"
#include "kernels/fp16.h"

namespace headroom::checkpoint {
namespace {

using graph::NamedTensor;
using Values = std::function<std::vector<float>(const TensorChunk&)>;

void fill(const graph::ParameterSet& parameters, graph::ModelState& state,
          optim::Optimizer* optimizer, FrozenShare* frozen, const Values& values_of) {
  Device& device = state.device();
  const DType type = state.type();
  for (const TensorChunk& chunk : chunks_of(
           parameters.parameters(),
           {{-parameters.frozen_size(), parameters.frozen_size() + parameters.flat_size()}})) {
    const std::vector<float> values = values_of(chunk);
    device.write<float>(state.weights(chunk.flat_offset()), type, values);
    if (frozen != nullptr && !frozen->values.empty()) {
      const optim::Span part = frozen->span.overlap({chunk.flat_offset(), chunk.count});
      for (int64_t i = part.first; i < part.end(); ++i)
        frozen->values[i - frozen->span.first] = values[i - chunk.flat_offset()];
    }
    if (optimizer == nullptr || !is_narrow(type)) continue;
    for (const optim::Span& owned : optimizer->owned()) {
      const optim::Span part = owned.overlap({chunk.flat_offset(), chunk.count});
      if (part.count == 0) continue;
      device.write<float>(optimizer->address(optim::Optimizer::Slot::kMaster, part.first),
                          wide(type),
                          std::span(values).subspan(part.first - chunk.flat_offset(), part.count));
    }
  }
  for (const TensorChunk& chunk :
       chunks_of(parameters.statistics(), {{0, parameters.statistics_size()}})) {
    device.write<float>(state.statistics(chunk.flat_offset()), wide(type), values_of(chunk));
  }
}

void require_fp16_range(const formats::TensorSource& source, const TensorChunk& chunk,
                        std::span<const float> values, const graph::ParameterSet& parameters) {
  const auto beyond = std::ranges::find_if(
      values, [](float value) { return std::abs(value) > kernels::Fp16::kLargest; });
  // Running statistics are kept in fp32, so they may exceed the range of fp16.
  if (beyond == values.end() ||
      std::ranges::count(parameters.statistics(), chunk.tensor.name, &NamedTensor::name) > 0)
    return;
  refuse("{}: {} holds {:g}, and fp16 ends at 65504. Set precision=bf16 or fp32.", source.origin(),
         chunk.tensor.name, *beyond);
}

}  // namespace

FrozenShare::FrozenShare(const graph::ParameterSet& parameters, DType type, int rank, int ranks) {
  const auto count = ceil_div<int64_t>(parameters.frozen_size(), ranks);
  span = {-count * (rank + 1), count};
  if (is_narrow(type)) values.resize(count);
}

std::vector<TensorChunk> chunks_of(const std::vector<NamedTensor>& tensors,
                                   const std::vector<optim::Span>& spans) {
  std::vector<TensorChunk> chunks;
  for (const optim::Span& span : spans) {
    for (const NamedTensor& tensor : tensors) {
      const optim::Span part = span.overlap({tensor.offset, tensor.size});
      for (int64_t first = part.first; first < part.end(); first += formats::kChunkSize) {
        chunks.push_back(
            {tensor, first - tensor.offset, std::min(formats::kChunkSize, part.end() - first)});
      }
    }
  }
  return chunks;
}

uint64_t load_weights(const formats::TensorSource& source, const graph::ParameterSet& parameters,
                      graph::ModelState& state, optim::Optimizer* optimizer, FrozenShare* frozen) {
  require_same_tensors(source, parameters);
  uint64_t sum = 0;
  fill(parameters, state, optimizer, frozen, [&](const TensorChunk& chunk) {
    std::vector<float> values = source.read(chunk.tensor.name, chunk.first, chunk.count);
    if (state.type() == DType::kF16) require_fp16_range(source, chunk, values, parameters);
    sum = checksum(values.data(), values.size() * sizeof(float), sum);
    return values;
  });
  return sum;
}

void initialize_weights(uint64_t seed, const graph::ParameterSet& parameters,
                        graph::ModelState& state, optim::Optimizer* optimizer,
                        FrozenShare* frozen) {
  fill(parameters, state, optimizer, frozen, [&](const TensorChunk& chunk) {
    return chunk.tensor.initial_values(seed, chunk.first, chunk.count);
  });
}

}  // namespace headroom::checkpoint
