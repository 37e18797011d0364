#include "checkpoint/weights.h"

#include <cmath>

#include "base/checksum.h"
#include "checkpoint/tensor_match.h"
#include "kernels/fp16.h"

namespace headroom::checkpoint {
namespace {

using graph::NamedTensor;
using Values = std::function<std::vector<float>(const Piece&)>;

void fill(const graph::ParameterSet& parameters, graph::ModelState& state,
          optim::Optimizer* optimizer, FrozenShare* frozen, const Values& values_of) {
  Device& device = state.device();
  const DType type = state.type();
  for (const Piece& piece : pieces_of(
           parameters.parameters(),
           {{-parameters.frozen_size(), parameters.frozen_size() + parameters.flat_size()}})) {
    const std::vector<float> values = values_of(piece);
    device.write<float>(state.weights(piece.flat_offset()), type, values);
    if (frozen != nullptr && !frozen->values.empty()) {
      const optim::Span part = frozen->span.overlap({piece.flat_offset(), piece.count});
      for (int64_t i = part.first; i < part.end(); ++i)
        frozen->values[i - frozen->span.first] = values[i - piece.flat_offset()];
    }
    if (optimizer == nullptr || !is_narrow(type)) continue;
    for (const optim::Span& owned : optimizer->owned()) {
      const optim::Span part = owned.overlap({piece.flat_offset(), piece.count});
      if (part.count == 0) continue;
      device.write<float>(optimizer->address(optim::Optimizer::Slot::kMaster, part.first),
                          wide(type),
                          std::span(values).subspan(part.first - piece.flat_offset(), part.count));
    }
  }
  for (const Piece& piece :
       pieces_of(parameters.statistics(), {{0, parameters.statistics_size()}})) {
    device.write<float>(state.statistics(piece.flat_offset()), wide(type), values_of(piece));
  }
}

void require_fp16_range(const formats::TensorSource& source, const Piece& piece,
                        std::span<const float> values, const graph::ParameterSet& parameters) {
  const auto beyond = std::ranges::find_if(
      values, [](float value) { return std::abs(value) > kernels::Fp16::kLargest; });
  // Running statistics stay wide.
  if (beyond == values.end() ||
      std::ranges::count(parameters.statistics(), piece.tensor.name, &NamedTensor::name) > 0)
    return;
  refuse("{}: {} holds {:g}, and fp16 ends at 65504. Set precision=bf16 or fp32.", source.origin(),
         piece.tensor.name, *beyond);
}

}  // namespace

FrozenShare::FrozenShare(const graph::ParameterSet& parameters, DType type, int rank, int ranks) {
  const auto count = ceil_div<int64_t>(parameters.frozen_size(), ranks);
  span = {-count * (rank + 1), count};
  if (is_narrow(type)) values.resize(count);
}

std::vector<Piece> pieces_of(const std::vector<NamedTensor>& tensors,
                             const std::vector<optim::Span>& spans) {
  std::vector<Piece> pieces;
  for (const optim::Span& span : spans) {
    for (const NamedTensor& tensor : tensors) {
      const optim::Span part = span.overlap({tensor.offset, tensor.size});
      for (int64_t first = part.first; first < part.end(); first += formats::kPieceSize) {
        pieces.push_back(
            {tensor, first - tensor.offset, std::min(formats::kPieceSize, part.end() - first)});
      }
    }
  }
  return pieces;
}

uint64_t load_weights(const formats::TensorSource& source, const graph::ParameterSet& parameters,
                      graph::ModelState& state, optim::Optimizer* optimizer, FrozenShare* frozen) {
  require_same_tensors(source, parameters);
  uint64_t sum = 0;
  fill(parameters, state, optimizer, frozen, [&](const Piece& piece) {
    std::vector<float> values = source.read(piece.tensor.name, piece.first, piece.count);
    if (state.type() == DType::kF16) require_fp16_range(source, piece, values, parameters);
    sum = checksum(values.data(), values.size() * sizeof(float), sum);
    return values;
  });
  return sum;
}

void initialize_weights(uint64_t seed, const graph::ParameterSet& parameters,
                        graph::ModelState& state, optim::Optimizer* optimizer,
                        FrozenShare* frozen) {
  fill(parameters, state, optimizer, frozen, [&](const Piece& piece) {
    return piece.tensor.initial_values(seed, piece.first, piece.count);
  });
}

}  // namespace headroom::checkpoint
