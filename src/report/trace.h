#pragma once

#include <cstdint>
#include <vector>

#include "report/chart.h"

namespace headroom::report {

// A metric over any number of steps, summarised in at most a few hundred spans of equal length.
// Each span keeps its minimum and maximum, so no spike is lost.
class Trace {
 public:
  void add(int64_t step, double value, double weight = 1);

  bool empty() const { return spans_.empty(); }
  // Steps in a span.
  int64_t stride() const { return stride_; }

  // Each span's mean, with a band from its minimum to its maximum.
  std::vector<Point> means() const;
  std::vector<Point> maxima() const;

  // The means and the maximum are NaN for an empty trace.
  double mean() const { return mean_of_last(spans_.size()); }
  double recent_mean() const { return mean_of_last(spans_.size() / 50 + 1); }
  double maximum() const;
  double sum() const;

 private:
  struct Span {
    int64_t first, last, steps;
    double sum, weight, least, greatest;

    void absorb(const Span& next);
    Point at(double value) const;
  };
  double mean_of_last(size_t count) const;

  std::vector<Span> spans_;
  int64_t stride_ = 1;
};

}  // namespace headroom::report
