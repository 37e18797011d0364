#include "optim/loss_scale.h"

#include <algorithm>

namespace headroom::optim {
namespace {

constexpr double kCeiling = 1 << 24;
// A step lowers its own scale as far as it must, but the next step's scale falls by at most this
// factor. So one hard batch does not make the gradients of hundreds of later steps underflow.
constexpr double kSteepestFall = 4;

}  // namespace

void LossScaleConfig::declare(Schema& schema) {
  schema.add("loss_scale.initial", initial, {1e-9, kCeiling},
             "In fp16, the first factor on the summed loss");
  schema.add("loss_scale.floor", floor, {1e-9, kCeiling},
             "What overflows even at this scale is named and skipped");
  schema.add("loss_scale.growth_steps", growth_steps, {1, 1e9},
             "The scale doubles after so many steps without an overflow");
}

LossScale::LossScale(const LossScaleConfig& config, DType type)
    : is_dynamic_(type == DType::kF16), config_(config) {
  if (!is_dynamic_) config_.floor = 1;
  restore(config.initial, 0);
}

double LossScale::below(double scale) const { return std::max(scale / 2, floor()); }

void LossScale::commit(double scale) {
  if (scale < value_) return restore(std::max(scale, value_ / kSteepestFall), 0);
  if (++calm_steps_ >= config_.growth_steps) restore(2 * value_, 0);
}

void LossScale::restore(double value, int64_t calm_steps) {
  if (is_dynamic_) value_ = std::clamp(value, floor(), kCeiling);
  calm_steps_ = calm_steps;
}

}  // namespace headroom::optim
