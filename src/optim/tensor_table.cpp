#include "optim/tensor_table.h"

#include <algorithm>

namespace headroom::optim {

int TensorTable::count_of(const graph::ParameterSet& parameters) {
  return static_cast<int>(
      std::ranges::count(parameters.parameters(), false, &graph::NamedTensor::frozen));
}

TensorTable::TensorTable(Device& device, const graph::ParameterSet& parameters)
    : first_rows_(device.allocate(bytes(count_of(parameters)))) {
  constexpr int64_t kRow = kernels::FlatTensors::kRow;
  static_assert(graph::ParameterSet::kAlignment % kRow == 0);
  std::vector<int32_t> rows;
  for (const graph::NamedTensor& tensor : parameters.parameters()) {
    if (tensor.frozen()) continue;
    tensors_.push_back(&tensor);
    rows.push_back(static_cast<int32_t>(tensor.offset / kRow));
  }
  rows.push_back(static_cast<int32_t>(parameters.flat_size() / kRow));
  device.upload(first_rows_.data(), rows.data(), first_rows_.bytes());
}

}  // namespace headroom::optim
