#pragma once

#include "device/matmul.h"
#include "formats/schema.h"

namespace headroom::optim {

// Keys `loss_scale.*`.
struct LossScaleConfig {
  double initial = 1024;
  double floor = 1e-3;
  int64_t growth_steps = 200;

  void declare(Schema& schema);
};

// In fp16 the loss is multiplied by this, to keep small gradients from vanishing, and the update
// divides it out. It follows from the votes alone, so all ranks have the same. In any other
// precision it is 1, and so is its floor.
class LossScale {
 public:
  LossScale(const LossScaleConfig& config, DType type);

  bool is_dynamic() const { return is_dynamic_; }
  // What a step tries first, and last.
  double value() const { return value_; }
  double floor() const { return config_.floor; }
  // What it tries after an overflow at `scale`.
  double below(double scale) const;

  // A step has passed at `scale`.
  void commit(double scale);

  // Steps since it last changed. With the value, that is all of its state.
  int64_t calm_steps() const { return calm_steps_; }
  void restore(double value, int64_t calm_steps);

 private:
  bool is_dynamic_;
  LossScaleConfig config_;
  double value_ = 1;
  int64_t calm_steps_ = 0;
};

}  // namespace headroom::optim
