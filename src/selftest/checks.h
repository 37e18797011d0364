#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "optim/optimizer.h"
#include "selftest/trial.h"

namespace headroom::selftest {

// An error against float64 or an exact answer, and the most that is allowed.
struct Finding {
  double error, limit;
  bool passed() const { return error <= limit; }
};

// Compares an op's result and all its gradients with the CPU's in float64. That reference is slower
// than the GPU, so it is cached for the next type.
class OpCheck {
 public:
  OpCheck(const OpCase& op, const Scale& scale);
  Finding on(Device& device, DType type);

 private:
  Trial trial_;
  bool chooses_;
  std::map<DType, Trial::Outcome> references_;
};

inline Finding check_op(const OpCase& op, const Scale& scale, Device& device, DType type) {
  return OpCheck(op, scale).on(device, type);
}

// Compares clipped updates, the gradient's norm and the running statistics with plain loops. By
// default it makes three updates, or for ScaledAdam enough to renew its threshold twice. One tensor
// has its own learning rate, and one starts late.
Finding check_optimizer(Device& device, DType type, optim::OptimizerConfig::Kind kind,
                        bool offloaded, std::optional<int> updates = {});

// Checks that clearing the gradients spares exactly those that a step overwrites.
Finding check_clearing(Device& device);

// Checks that the search for non-finite values finds a NaN and an infinity, and nothing else.
Finding check_inspection(Device& device, DType type);

// Checks that the checksum of device memory equals the sum of its words.
Finding check_checksum(Device& device, int64_t words);

// Checks that a failed allocation throws OutOfMemory, and that the device still works afterwards.
Finding check_recovery(Device& device);

}  // namespace headroom::selftest
