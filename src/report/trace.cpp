#include "report/trace.h"

#include <algorithm>

#include "report/page.h"

namespace headroom::report {
namespace {

constexpr size_t kMostSpans = 400;

}  // namespace

void Trace::Span::absorb(const Span& next) {
  last = next.last;
  steps += next.steps;
  sum += next.sum;
  weight += next.weight;
  least = std::min(least, next.least);
  greatest = std::max(greatest, next.greatest);
}

Point Trace::Span::at(double value) const {
  return {.x = static_cast<double>(last),
          .y = value,
          .place = steps > 1 ? fmt::format("steps {} to {}", with_commas(first), with_commas(last))
                             : ""};
}

void Trace::add(int64_t step, double value, double weight) {
  if (!std::isfinite(value) || !(weight > 0)) return;
  const Span one{step, step, 1, value * weight, weight, value, value};
  if (!spans_.empty() && spans_.back().steps < stride_) return spans_.back().absorb(one);
  if (spans_.size() == kMostSpans) {
    for (size_t i = 0; i < kMostSpans / 2; ++i) {
      spans_[i] = spans_[2 * i];
      spans_[i].absorb(spans_[2 * i + 1]);
    }
    spans_.resize(kMostSpans / 2);
    stride_ *= 2;
  }
  spans_.push_back(one);
}

std::vector<Point> Trace::means() const {
  std::vector<Point> points;
  for (const Span& span : spans_) {
    Point& point = points.emplace_back(span.at(span.sum / span.weight));
    if (stride_ == 1) continue;
    point.low = span.least;
    point.high = span.greatest;
  }
  return points;
}

std::vector<Point> Trace::maxima() const {
  std::vector<Point> points;
  points.reserve(spans_.size());
  for (const Span& span : spans_) points.push_back(span.at(span.greatest));
  return points;
}

double Trace::mean_of_last(size_t count) const {
  if (spans_.empty()) return NAN;
  Span all{};
  for (size_t i = spans_.size() - count; i < spans_.size(); ++i) all.absorb(spans_[i]);
  return all.sum / all.weight;
}

double Trace::maximum() const {
  double greatest = NAN;
  for (const Span& span : spans_) greatest = std::fmax(greatest, span.greatest);
  return greatest;
}

double Trace::sum() const {
  double total = 0;
  for (const Span& span : spans_) total += span.sum;
  return total;
}

}  // namespace headroom::report
