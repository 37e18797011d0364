#include "report/chart.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "report/page.h"

namespace headroom::report {
namespace {

using Style = Series::Style;

constexpr double kLeft = 62, kRight = 16, kTop = 14, kBottom = 38;
constexpr size_t kMostDots = 40;
constexpr double kLargest = 1e100;  // Arithmetic on a scale must not overflow.

bool can_draw(double value) { return std::abs(value) < kLargest; }
bool has_band(const Point& point) { return can_draw(point.low) && can_draw(point.high); }

struct Extent {
  double least = INFINITY, greatest = -INFINITY;

  void include(double value) {
    least = std::min(least, value);
    greatest = std::max(greatest, value);
  }
};

// Makes each area's band reach from the areas below it to its own top.
void stack_areas(std::vector<Series>& all) {
  std::vector<double> tops;
  for (Series& series : all) {
    if (series.style != Style::kArea) continue;
    tops.resize(series.points.size());
    for (size_t i = 0; i < tops.size(); ++i) {
      series.points[i].low = tops[i];
      series.points[i].high = tops[i] += series.points[i].y;
    }
  }
}

std::pair<Extent, Extent> extents_of(const std::vector<Series>& all) {
  Extent x;
  Extent y;
  for (const Series& series : all) {
    for (const Point& point : series.points) {
      x.include(point.x);
      y.include(point.y);
      if (!has_band(point)) continue;
      y.include(point.high);
      // A lower bound of zero is ignored, so that one zero loss does not rule out a logarithmic
      // axis.
      if (point.low != 0) y.include(point.low);
    }
  }
  return {x, y};
}

Html classes_of(const Series& series) {
  constexpr std::array kStyles = {"line", "dashed", "area"};
  return Html::of("c{} {}", series.colour, kStyles.at(static_cast<size_t>(series.style)));
}

class Plot {
 public:
  Plot(const Chart& chart, const std::pair<Extent, Extent>& extents)
      : chart_(chart),
        width_(chart.wide ? 1094 : 524),
        height_(chart.wide ? 340 : 230),
        x_(chart.x, extents.first.least, extents.first.greatest, chart.wide ? 14 : 7),
        y_(chart.y, extents.second.least, extents.second.greatest, chart.wide ? 8 : 6) {}

  Html svg() const {
    Html body = axes();
    for (const Series& series : chart_.series) body += shape_of(series);
    for (const Chart::Mark& mark : chart_.marks) body += shape_of(mark);
    return Html::of(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{}">{})"
                    R"(<path class="cursor" d="M0 {}V{}" visibility="hidden"/></svg>)",
                    width_, height_, chart_.title, body, kTop, floor());
  }

  bool is_logarithmic() const { return y_.is_logarithmic(); }

 private:
  double floor() const { return height_ - kBottom; }
  double x_of(double value) const { return kLeft + x_.share_of(value) * (width_ - kLeft - kRight); }
  double y_of(double value) const { return floor() - y_.share_of(value) * (floor() - kTop); }
  Html corner(double x, double y) const { return Html::of("{:.1f},{:.1f} ", x_of(x), y_of(y)); }

  Html axes() const {
    Html parts;
    for (const Scale::Tick& tick : y_.ticks()) {
      const double y = y_of(tick.value);
      parts += Html::of(R"(<path class="rule" d="M{} {:.1f}H{}"/>)"
                        R"(<text x="{}" y="{:.1f}" text-anchor="end">{}</text>)",
                        kLeft, y, width_ - kRight, kLeft - 8, y + 4, tick.label);
    }
    for (const Scale::Tick& tick : x_.ticks()) {
      const double x = x_of(tick.value);
      parts += Html::of(
          R"(<path class="rule" d="M{:.1f} {}v5"/>)"
          R"(<text x="{:.1f}" y="{}" text-anchor="{}">{}</text>)",
          x, floor(), x, floor() + 18,
          x + 3.5 * static_cast<double>(tick.label.size()) > width_ ? "end" : "middle", tick.label);
    }
    return parts + Html::of(R"(<text x="{}" y="{}" text-anchor="middle">{}</text>)",
                            (kLeft + width_ - kRight) / 2, height_ - 3, chart_.x.name);
  }

  // The data for page.js to show on hover: one line per point, with its x in the picture, its label
  // and its value.
  std::string readings_of(const Series& series) const {
    std::string lines;
    for (const Point& point : series.points) {
      lines += fmt::format("{}{:.1f}\t{}\t{}", lines.empty() ? "" : "\n", x_of(point.x),
                           point.place.empty()
                               ? chart_.x.name + " " + format_value(point.x, chart_.x.unit)
                               : point.place,
                           format_value(point.y, chart_.y.unit));
    }
    return lines;
  }

  Html shape_of(const Series& series) const {
    const std::vector<Point>& points = series.points;
    Html line;
    Html band;
    Html dots;
    for (const Point& point : points) {
      line += corner(point.x, point.y);
      if (has_band(point)) band += corner(point.x, point.high);
      if (points.size() > (series.style == Style::kLine ? kMostDots : 1)) continue;
      dots += Html::of(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.8"/>)", x_of(point.x),
                       y_of(series.style == Style::kArea ? point.high : point.y));
    }
    for (const Point& point : std::views::reverse(points)) {
      if (has_band(point)) band += corner(point.x, point.low);
    }
    Html shapes = band.empty() ? band : Html::of(R"(<polygon points="{}"/>)", band);
    if (series.style != Style::kArea) shapes += Html::of(R"(<polyline points="{}"/>)", line);
    return Html::of("<g class=\"series {}\" data-name=\"{}\" data-readings=\"{}\">{}{}</g>\n",
                    classes_of(series), series.name, readings_of(series), shapes, dots);
  }

  Html shape_of(const Chart::Mark& mark) const {
    const double share = x_.share_of(mark.x);
    if (share < 0 || share > 1) return {};
    const double x = x_of(mark.x);
    if (mark.is_pin) {
      return Html::of(R"(<path class="pin" d="M{:.1f} {}l-4.5 -9h9z"><title>{}</title></path>)", x,
                      kTop - 2, mark.text);
    }
    const bool to_left = share > 0.8;
    return Html::of(R"(<path class="mark" d="M{:.1f} 2V{}"/>)"
                    R"(<text x="{:.1f}" y="10" text-anchor="{}">{}</text>)",
                    x, floor(), x + (to_left ? -5 : 5), to_left ? "end" : "start", mark.text);
  }

  const Chart& chart_;
  double width_, height_;
  Scale x_, y_;
};

}  // namespace

void Chart::add_level(const std::string& name, double level) {
  constexpr double kMostTimesData = 3;
  std::vector<Series> stacked = series;
  stack_areas(stacked);
  if (level <= 0 || level >= kMostTimesData * extents_of(stacked).second.greatest) return;
  std::vector<Point> points = series.front().points;
  for (Point& point : points) point = {.x = point.x, .y = level, .place = point.place};
  series.push_back({name, std::move(points), Series::kGrey, Style::kDashed});
}

Html legend_key(const Series& series) {
  return Html::of(R"(<span class="key {}">{}</span>)", classes_of(series), series.name);
}

Html draw(Chart chart) {
  for (Series& series : chart.series) {
    std::erase_if(series.points,
                  [](const Point& point) { return !can_draw(point.x) || !can_draw(point.y); });
  }
  std::erase_if(chart.series, [](const Series& series) { return series.points.empty(); });
  if (chart.series.empty()) return {};
  stack_areas(chart.series);
  const Plot plot(chart, extents_of(chart.series));

  Html legend;
  for (const Series& series : chart.series) {
    if (chart.series.size() > 1 || chart.always_has_legend) legend += legend_key(series);
  }
  const std::string text = chart.note + (plot.is_logarithmic() ? " Logarithmic." : "");
  return card(chart.title,
              Html::of(R"({}<div class="legend">{}</div><div class="plot">{}</div>)",
                       text.empty() ? Html() : note(text), legend, plot.svg()),
              chart.wide);
}

}  // namespace headroom::report
