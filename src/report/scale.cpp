#include "report/scale.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/units.h"
#include "report/page.h"

namespace headroom::report {
namespace {

constexpr double kSpanForLogarithm = 30;
constexpr double kRounding = 1e-9;

int64_t whole(double value) { return std::llround(std::clamp(value, -0x1p62, 0x1p62)); }

// Returns the power of 1024 that suits this size: 0 for bytes, 1 for KiB, and so on.
int binary_order(double bytes) {
  return bytes < 1024 ? 0 : std::min(static_cast<int>(std::log2(bytes) / 10), 4);
}

// The least of 1, 2, 5, 10, 20... that is not below `value`.
double round_up_nicely(double value) {
  const double decade = std::pow(10, std::floor(std::log10(value)));
  for (const double factor : {1, 2, 5}) {
    if (factor * decade >= value * (1 - kRounding)) return factor * decade;
  }
  return 10 * decade;
}

}  // namespace

std::string format_value(double value, Unit unit) {
  if (!std::isfinite(value)) return "–";
  switch (unit) {
    case Unit::kCount: return with_commas(whole(value));
    case Unit::kShare: return fmt::format("{:.2f}%", 100 * value);
    case Unit::kBytes: return format_bytes(whole(value));
    case Unit::kSeconds:
      if (value >= 60) return format_duration(std::min(value, 1e15));
      return value < 0.9995 ? fmt::format("{:.3g} ms", 1000 * value)
                            : fmt::format("{:.3g} s", value);
    case Unit::kNumber: break;
  }
  return value >= 1000 && value < 1e9 ? with_commas(whole(value)) : fmt::format("{:.4g}", value);
}

Scale::Scale(const Axis& axis, double least, double greatest, int most_ticks)
    : unit_(axis.unit), low_(least), high_(greatest) {
  using Spacing = Axis::Spacing;
  if (axis.spacing == Spacing::kDoubling && least > 0) {
    fit_powers(2, most_ticks);
  } else if (axis.spacing == Spacing::kAutomatic && least > 0 &&
             greatest > kSpanForLogarithm * least) {
    fit_powers(10, most_ticks);
  } else {
    fit_evenly(axis.spacing == Spacing::kTight, most_ticks);
  }
}

void Scale::fit_evenly(bool tight, int most_ticks) {
  if (!tight) low_ = std::min(low_, 0.0);
  if (high_ - low_ <= std::abs(low_) * kRounding) high_ = low_ + std::max(1.0, std::abs(low_) / 8);
  const double unit = unit_ == Unit::kBytes ? std::pow(1024, binary_order(high_)) : 1;
  double step = unit * round_up_nicely((high_ - low_) / unit / most_ticks);
  if (unit_ == Unit::kCount) step = std::max(step, 1.0);
  if (!tight) {
    low_ = step * std::floor(low_ / step);
    high_ = std::max(step * std::ceil(high_ / step - kRounding), low_ + step);
  }
  const double first = std::ceil(low_ / step - kRounding);
  for (int i = 0; (first + i) * step <= high_ + step * kRounding; ++i) add_tick((first + i) * step);
}

void Scale::fit_powers(double base, int most_ticks) {
  logarithmic_ = true;
  const auto exponent_of = [&](double value) { return std::log(value) / std::log(base); };
  const auto first = static_cast<int>(std::floor(exponent_of(low_) + kRounding));
  const int last = std::max(static_cast<int>(std::ceil(exponent_of(high_) - kRounding)), first + 1);
  low_ = std::pow(base, first);
  high_ = base == 10 ? round_up_nicely(high_) : std::pow(base, last);
  const int stride = (last - first - 1) / most_ticks + 1;
  for (int exponent = first; exponent <= last; exponent += stride) {
    if (std::pow(base, exponent) <= high_ * (1 + kRounding)) add_tick(std::pow(base, exponent));
  }
}

void Scale::add_tick(double value) {
  value += 0.0;  // Turns -0 into 0.
  std::string label = fmt::format("{:g}", value);
  if (unit_ == Unit::kShare) {
    label = fmt::format("{:g}%", 100 * value);
  } else if (unit_ == Unit::kBytes && value != 0) {
    constexpr std::array kNames = {"B", "KiB", "MiB", "GiB", "TiB"};
    const int order = binary_order(logarithmic_ ? value : high_);
    label = fmt::format("{:g} {}", value / std::pow(1024, order), kNames.at(order));
  } else if (unit_ == Unit::kSeconds && value != 0) {
    label = high_ < 1 ? fmt::format("{:g} ms", 1000 * value) : label + " s";
  } else if (value >= 1e6 && value < 1e9) {
    label = fmt::format("{:g}M", value / 1e6);
  } else if (high_ > 1e4 && value >= 1e3 && value < 1e6) {
    label = fmt::format("{:g}k", value / 1e3);
  }
  ticks_.push_back({value, label});
}

double Scale::share_of(double value) const {
  if (!logarithmic_) return (value - low_) / (high_ - low_);
  return std::log(std::max(value, low_) / low_) / std::log(high_ / low_);
}

}  // namespace headroom::report
