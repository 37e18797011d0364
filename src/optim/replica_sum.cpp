#include "optim/replica_sum.h"

#include "kernels/nn/copy.h"

namespace headroom::optim {

ReplicaSum::ReplicaSum(Device& device, DType type, const Partition& partition,
                       comm::Collectives& across)
    : device_(device), type_(wide(type)), across_(across) {
  if (partition.rounded_gradient_bytes() == 0) return;
  rounded_ = device.allocate(partition.rounded_gradient_bytes());
  pending_.reserve(partition.trained.all().size());
}

void ReplicaSum::post(Pointer gradient, int64_t place, int64_t count) {
  if (rounded_.bytes() == 0) return across_.all_reduce(gradient, count, type_);
  const Pointer copy = rounded_.data().plus(place, DType::kBf16);
  device_.run(DType::kBf16, kernels::Narrow{gradient, copy, count});
  across_.all_reduce(copy, count, DType::kBf16);
  pending_.push_back({gradient, copy, count});
}

void ReplicaSum::wait() {
  across_.wait();
  for (const auto& [gradient, copy, count] : pending_) {
    device_.zero(gradient, count * size_of(type_));
    device_.run(DType::kBf16, kernels::AddToWide{copy, gradient, count});
  }
  pending_.clear();
}

}  // namespace headroom::optim
