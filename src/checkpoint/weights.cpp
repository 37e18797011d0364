#include "checkpoint/weights.h"

#include <cmath>

#include "base/checksum.h"
#include "checkpoint/tensor_match.h"
#include "comm/heartbeat.h"
#include "kernels/fp16.h"

namespace headroom::checkpoint {
namespace {

using graph::NamedTensor;
using Values = std::function<std::vector<float>(const TensorChunk&)>;

void fill(const graph::ParameterSet& parameters, const Destination& destination,
          const Values& weights_of, const Values& statistics_of) {
  const graph::ModelState& state = destination.state;
  for (const TensorChunk& chunk : chunks_of(parameters.parameters(), state.held())) {
    destination.set(chunk.flat_offset(), weights_of(chunk));
    comm::heartbeat::beat();
  }
  for (const TensorChunk& chunk :
       chunks_of(parameters.statistics(), {{0, parameters.statistics_size()}})) {
    state.device().write<float>(state.statistics(chunk.flat_offset()), wide(state.type()),
                                statistics_of(chunk));
  }
}

// Calls `use(offset, values)` for each part of the values that lies in one of the slices.
template <class Use>
void for_each_overlap(std::span<const optim::Slice> slices, int64_t first,
                      std::span<const float> values, const Use& use) {
  for (const optim::Slice& slice : slices.subspan(graph::index_of_span(slices, first))) {
    const optim::Span part = slice.overlap({first, std::ssize(values)});
    if (part.count == 0) return;
    use(part.first, values.subspan(part.first - first, part.count));
  }
}

}  // namespace

void Destination::set(int64_t flat_offset, std::span<const float> values) const {
  const DType type = state.type();
  state.device().write(state.weights(flat_offset), type, values);
  if (!is_narrow(type)) return;
  if (frozen != nullptr) {
    for_each_overlap(frozen->slices, flat_offset, values, [&](int64_t first, auto part) {
      std::ranges::copy(part, frozen->values.begin() + graph::place_of(frozen->slices, first));
    });
  }
  if (optimizer == nullptr) return;
  for_each_overlap(optimizer->owned(), flat_offset, values, [&](int64_t first, auto part) {
    state.device().write(optimizer->address(optim::Optimizer::Slot::kMaster, first), wide(type),
                         part);
  });
}

void require_in_range(DType type, std::span<const float> values, const std::string& tensor,
                      const std::string& origin) {
  if (type != DType::kF16) return;
  const auto beyond = std::ranges::find_if(
      values, [](float value) { return std::abs(value) > kernels::Fp16::kLargest; });
  if (beyond == values.end()) return;
  refuse("{}: {} holds {:g}, and fp16 ends at 65504. Set precision=bf16 or fp32.", origin, tensor,
         *beyond);
}

FrozenShare::FrozenShare(const optim::Partition& partition, DType type, int seat) {
  if (partition.parameters.has_base()) return;
  slices = partition.frozen.slices_of_part(seat);
  const optim::Span part = partition.frozen.part(seat);
  for (optim::Slice& slice : slices) slice.start -= part.first;
  if (is_narrow(type)) values.resize(part.count);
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
                      const Destination& destination) {
  require_same_tensors(source, parameters);
  uint64_t sum = 0;
  const auto read = [&](const TensorChunk& chunk, bool is_common) {
    std::vector<float> values = source.read(chunk.tensor.name, chunk.first, chunk.count);
    if (is_common) sum = checksum(values.data(), values.size() * sizeof(float), sum);
    return values;
  };
  const bool is_whole = !destination.state.shape().slices;
  fill(
      parameters, destination,
      [&](const TensorChunk& chunk) {
        std::vector<float> values = read(chunk, is_whole);
        require_in_range(destination.state.type(), values, chunk.tensor.name, source.origin());
        return values;
      },
      [&](const TensorChunk& chunk) { return read(chunk, true); });
  if (is_whole) return sum;
  // Ranks with different slices have read nothing in common, so each also reads a sample.
  constexpr int64_t kSampled = 256;
  for (const NamedTensor& tensor : parameters.parameters())
    read({tensor, 0, std::min(tensor.size, kSampled)}, true);
  return sum;
}

void initialize_weights(uint64_t seed, const graph::ParameterSet& parameters,
                        const Destination& destination) {
  const auto draw = [&](const TensorChunk& chunk) {
    return chunk.tensor.initial_values(seed, chunk.first, chunk.count);
  };
  fill(parameters, destination, draw, draw);
}

}  // namespace headroom::checkpoint
