#pragma once

#include "device/device.h"
#include "graph/ir/parameters.h"
#include "kernels/optim/optimizer.h"

namespace headroom::optim {

// Optimizer state that is not cut into slices, so every rank holds it whole.
struct WholeState {
  std::string slot, name;
  Pointer address;  // The elements have the type that wide() gives.
  int64_t count;
};

// The trained tensors in the order of the flat buffers, with their offsets, for kernels that need
// per-tensor values.
class TensorTable {
 public:
  static int count_of(const graph::ParameterSet& parameters);
  static int64_t bytes(int tensors) { return (tensors + 1) * int64_t{sizeof(int32_t)}; }

  // `parameters` must outlive the table.
  TensorTable(Device& device, const graph::ParameterSet& parameters);

  int count() const { return static_cast<int>(tensors_.size()); }
  const graph::NamedTensor& operator[](int index) const { return *tensors_[index]; }
  kernels::FlatTensors on_device() const { return {first_rows_.data(), count()}; }

 private:
  std::vector<const graph::NamedTensor*> tensors_;
  Memory first_rows_;
};

}  // namespace headroom::optim
