#pragma once

#include "comm/collectives.h"
#include "graph/runtime/model_state.h"
#include "optim/buckets.h"
#include "optim/tensor_table.h"

namespace headroom::optim {

// NovoGrad's second moment: for each trained tensor, the running mean of its gradient's squared
// norm. A tensor can span several ranks' slices, so every rank holds the means of all tensors.
class TensorNorms {
 public:
  static int64_t bytes(int tensors, DType type);

  TensorNorms(const graph::ModelState& state, const graph::ParameterSet& parameters);

  int64_t bytes() const { return memory_.bytes() + TensorTable::bytes(table_.count()); }
  kernels::FlatTensors tensors() const { return table_.on_device(); }
  Pointer means() const;
  std::vector<WholeState> state() const;

  // Updates the means from the gradient in the `owned` spans, multiplied by `scale`. If `others` is
  // not null, the other ranks hold the rest of the gradient, and their sums are added.
  void update(const std::vector<Slice>& owned, comm::Collectives* others, double scale,
              double beta);

 private:
  const graph::ModelState& state_;
  TensorTable table_;
  Memory memory_;  // Partial sums, then the means.
};

}  // namespace headroom::optim
