#include "optim/tensor_norms.h"

namespace headroom::optim {
namespace {

constexpr int64_t kRow = kernels::FlatTensors::kRow;

int64_t bytes_of_sums(int tensors, DType type) {
  return tensors * (kRow + 1) * size_of(wide(type));
}

}  // namespace

int64_t TensorNorms::bytes(int tensors, DType type) {
  return bytes_of_sums(tensors, type) + TensorTable::bytes(tensors);
}

TensorNorms::TensorNorms(const graph::ModelState& state, const graph::ParameterSet& parameters)
    : state_(state),
      table_(state.device(), parameters),
      memory_(state.device().allocate(bytes_of_sums(table_.count(), state.type()))) {
  state.device().zero(memory_.data(), memory_.bytes());
}

Pointer TensorNorms::means() const {
  return memory_.data().plus(table_.count() * kRow, wide(state_.type()));
}

std::vector<WholeState> TensorNorms::state() const {
  std::vector<WholeState> all(table_.count());
  for (int i = 0; i < table_.count(); ++i)
    all[i] = {"norm", table_[i].name, means().plus(i, wide(state_.type())), 1};
  return all;
}

void TensorNorms::update(const std::vector<Slice>& owned, comm::Collectives* others, double scale,
                         double beta) {
  Device& device = state_.device();
  const DType type = wide(state_.type());
  const Pointer partials = memory_.data();
  const int64_t count = tensors().count * kRow;
  device.zero(partials, count * size_of(type));
  for (const Span& span : owned) {
    device.run(type, kernels::SquaresByTensor{tensors(), state_.gradients(span.first), span.first,
                                              span.count, partials});
  }
  if (others != nullptr) {
    others->all_reduce(partials, count, type);
    others->wait();
  }
  device.run(type, kernels::FollowNorms{partials, means(), tensors().count, scale, beta});
}

}  // namespace headroom::optim
