#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "report/html.h"
#include "report/scale.h"

namespace headroom::report {

struct Point {
  double x, y;
  double low = NAN, high = NAN;  // A band round the line.
  std::string place;  // The text shown for x on hover. If it is empty, the number is shown.
};

struct Series {
  // Areas are stacked, so all of a chart's areas must have the same x values.
  enum class Style { kLine, kDashed, kArea };
  static constexpr int kGrey = 7;

  std::string name;
  std::vector<Point> points;
  int colour = 0;  // Up to kGrey.
  Style style = Style::kLine;
};

// Returns series `number` of several similar lines. Once the colours are used up, they repeat with
// dashed lines.
inline Series nth_series(size_t number, std::string name, std::vector<Point> points) {
  constexpr size_t kColours = Series::kGrey + 1;
  return {std::move(name), std::move(points), static_cast<int>(number % kColours),
          number / kColours % 2 == 0 ? Series::Style::kLine : Series::Style::kDashed};
}

struct Chart {
  // A place on the x axis: a labelled line across the chart, or a pin that shows its text on hover.
  struct Mark {
    double x;
    std::string text;
    bool is_pin = false;
  };

  std::string title, note;
  Axis x, y;
  std::vector<Series> series;
  std::vector<Mark> marks;
  bool wide = false;
  bool always_has_legend = false;  // Otherwise a lone series has none.

  // Adds a horizontal line, such as a limit, over the first series' x range. It is left out if it
  // is so high that it would flatten the data.
  void add_level(const std::string& name, double level);
};

// The name of a series, beside a sample of its line.
Html legend_key(const Series& series);

// Returns a card with the chart as SVG. Points that are not finite are left out, and the result is
// empty if no points remain.
Html draw(Chart chart);

}  // namespace headroom::report
