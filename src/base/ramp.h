#pragma once

#include <vector>

namespace headroom {

// A number that changes with the step: linear between its points, and flat outside them.
class Ramp {
 public:
  struct Point {
    double step, value;
  };

  Ramp(double constant = 0) : points_{{0, constant}} {}
  explicit Ramp(std::vector<Point> ascending) : points_(std::move(ascending)) {}

  double at(double step) const {
    if (step >= points_.back().step) return points_.back().value;
    if (step <= points_.front().step) return points_.front().value;
    auto to = points_.begin() + 1;
    while (to->step < step) ++to;
    const Point from = to[-1];
    return from.value + (to->value - from.value) * (step - from.step) / (to->step - from.step);
  }
  const std::vector<Point>& points() const { return points_; }
  bool is_zero() const { return points_.size() == 1 && points_.front().value == 0; }

 private:
  std::vector<Point> points_;
};

}  // namespace headroom
