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

// The dynamic loss scale. In fp16 the loss is multiplied by it, to keep small gradients from
// underflowing, and the update divides it out. It depends only on overflows that the ranks have
// agreed on, so it is the same on all of them. In other precisions the scale and its floor are 1.
class LossScale {
 public:
  LossScale(const LossScaleConfig& config, DType type);

  bool is_dynamic() const { return is_dynamic_; }
  // The scale that a step tries first, and the lowest scale that it may try.
  double value() const { return value_; }
  double floor() const { return config_.floor; }
  // The scale to retry with after an overflow at `scale`.
  double below(double scale) const;

  // Records that a step succeeded at `scale`, and sets the scale for the next step.
  void commit(double scale);

  // The number of steps since the scale last changed. This and value() are the whole state.
  int64_t calm_steps() const { return calm_steps_; }
  void restore(double value, int64_t calm_steps);

 private:
  bool is_dynamic_;
  LossScaleConfig config_;
  double value_ = 1;
  int64_t calm_steps_ = 0;
};

}  // namespace headroom::optim
