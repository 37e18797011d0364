#pragma once

#include <string>
#include <vector>

namespace headroom::report {

enum class Unit { kNumber, kCount, kShare, kBytes, kSeconds };

// Formats a value for a table: "0.412", "12,000", "4.20%", "1.50 GiB", "85 ms".
std::string format_value(double value, Unit unit);

struct Axis {
  enum class Spacing {
    kFromZero,
    kTight,      // From the least value to the greatest.
    kAutomatic,  // Logarithmic if the values span a wide range, and otherwise from zero.
    kDoubling,
  };

  std::string name;
  Unit unit = Unit::kNumber;
  Spacing spacing = Spacing::kFromZero;
};

// An axis, fitted to its values, with ticks at round numbers.
class Scale {
 public:
  struct Tick {
    double value;
    std::string label;
  };

  // `least` and `greatest` must be finite.
  Scale(const Axis& axis, double least, double greatest, int most_ticks);

  // Returns the value's position: 0 at the start of the axis, and 1 at its end.
  double share_of(double value) const;
  const std::vector<Tick>& ticks() const { return ticks_; }
  bool is_logarithmic() const { return logarithmic_; }

 private:
  void fit_evenly(bool tight, int most_ticks);
  void fit_powers(double base, int most_ticks);
  void add_tick(double value);

  Unit unit_;
  double low_, high_;
  bool logarithmic_ = false;
  std::vector<Tick> ticks_;
};

}  // namespace headroom::report
