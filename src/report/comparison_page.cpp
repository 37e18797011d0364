#include <functional>

#include "formats/settings.h"
#include "infer/scoring/short_names.h"
#include "report/page.h"
#include "report/pages.h"
#include "report/sections.h"

namespace headroom::report {
namespace {

// Beyond this, two runs would have lines that look the same.
constexpr size_t kMostRuns = 16;
constexpr size_t kMostSetCharts = 12, kMostOverlaidPoints = 80;

// Averages the points down to at most kMostOverlaidPoints and drops their bands, so that noisy
// curves do not hide each other.
std::vector<Point> smoothed(const std::vector<Point>& points) {
  const size_t span = (points.size() + kMostOverlaidPoints - 1) / kMostOverlaidPoints;
  std::vector<Point> fewer;
  for (size_t first = 0; first < points.size(); first += span) {
    const size_t end = std::min(first + span, points.size());
    double sum = 0;
    for (size_t i = first; i < end; ++i) sum += points[i].y;
    fewer.push_back({points[end - 1].x, sum / static_cast<double>(end - first)});
  }
  return fewer;
}

class Comparison {
 public:
  explicit Comparison(const std::vector<fs::path>& folders)
      : names_(scoring::short_names(folders)), runs_(folders.begin(), folders.end()) {}

  Html header() const {
    Html header = Html::of("<h1>{} runs</h1>", runs_.size());
    const Json* first = nullptr;
    bool differ = false;
    for (size_t i = 0; i < runs_.size(); ++i) {
      for (const std::string& damage : runs_[i].damage)
        header += warning(names_[i] + ": " + damage);
      const Json& best = runs_[i].errors.best();
      if (best.is_null()) continue;
      if (first == nullptr) first = &best;
      differ |= !are_comparable(*first, best);
    }
    if (!differ) return header;
    return header + warning(
                        "These runs differ in their validation data, its features or "
                        "score.normalize, so their error rates may not compare.");
  }

  Html results() const {
    const auto share = [](double value) { return Html(format_value(value, Unit::kShare)); };
    std::vector<std::vector<Html>> rows;
    for (size_t i = 0; i < runs_.size(); ++i) {
      const History& run = runs_[i];
      const Json& best = run.errors.best();
      rows.push_back({label_of(i), state_badge(run), Html(with_commas(run.step)),
                      share(wer_in(run.errors.before())),
                      Html::of("<b>{}</b>", share(wer_in(best))), Html(interval_in(best)),
                      cell_of(best, "step", Unit::kCount), share(wer_in(run.errors.newest())),
                      Html(format_value(run.throughput.mean(), Unit::kNumber)),
                      Html(format_value(run.metrics["peak_bytes"].maximum(), Unit::kBytes))});
    }
    return grid(card("Each run",
                     table({"Run", "State", "Steps ", "WER before ", "Best WER ", "95% interval ",
                            "At step ", "Last WER ", "Audio s/s ", "Peak memory "},
                           rows),
                     true));
  }

  Html learning() const {
    using enum Axis::Spacing;
    return grid(overlay("Training loss", Unit::kNumber, kAutomatic, metric("loss")) +
                overlay("Validation WER", Unit::kShare, kAutomatic,
                        [](const History& run) { return &run.errors.wer; }) +
                overlay("Validation loss", Unit::kNumber, kAutomatic,
                        [](const History& run) { return &run.validations["loss"]; }) +
                overlay("Pre-training's accuracy", Unit::kShare, kFromZero,
                        metric("contrastive_accuracy")) +
                overlay("Learning rate", Unit::kNumber, kFromZero, metric("lr")) +
                overlay("Gradient norm", Unit::kNumber, kAutomatic, metric("grad_norm")) +
                overlay("Audio seconds a second", Unit::kNumber, kFromZero,
                        [](const History& run) { return &run.throughput; }));
  }

  Html sets() const {
    std::vector<std::string> names;
    for (const History& run : runs_) {
      for (const auto& set : run.errors.wer_by_set) {
        if (std::ranges::count(names, set.first) == 0) names.push_back(set.first);
      }
    }
    if (names.size() < 2) return {};
    Html charts;
    for (size_t i = 0; i < std::min(names.size(), kMostSetCharts); ++i) {
      charts += overlay("WER of " + names[i], Unit::kShare, Axis::Spacing::kAutomatic,
                        [&](const History& run) -> const Trace* {
                          for (const auto& set : run.errors.wer_by_set) {
                            if (set.first == names[i]) return &set.second;
                          }
                          return nullptr;
                        });
    }
    if (names.size() <= kMostSetCharts) return grid(charts);
    return grid(charts) +
           note(fmt::format("The first {} of {} sets.", kMostSetCharts, names.size()));
  }

  // The keys in which the runs differ.
  Html config() const {
    std::map<std::string, std::vector<std::string>> values;  // By key, and then by run.
    std::vector<std::string> headings = {"Key"};
    std::vector<Settings> configs;
    Html problems;
    for (size_t i = 0; i < runs_.size(); ++i) {
      try {
        configs.push_back(read_settings(runs_[i].folder / "config.yaml"));
        headings.push_back(names_[i]);
      } catch (const Error& error) {
        problems += warning(error.what());
      }
    }
    for (size_t i = 0; i < configs.size(); ++i) {
      for (const Setting& setting : configs[i])
        values.try_emplace(setting.key, configs.size(), "–").first->second[i] = value_text(setting);
    }
    std::vector<std::vector<Html>> rows;
    for (const auto& [key, by_run] : values) {
      if (std::ranges::count(by_run, by_run.front()) == std::ssize(by_run)) continue;
      rows.push_back({Html::of(R"(<code class="id">{}</code>)", key)});
      for (const std::string& value : by_run)
        rows.back().push_back(Html::of("<code>{}</code>", value));
    }
    if (rows.empty()) return problems + note("The configs do not differ.");
    return problems + grid(card("The keys that differ", table(headings, rows), true));
  }

 private:
  // Null for a run that has no such figure.
  using TraceOf = std::function<const Trace*(const History&)>;

  static TraceOf metric(const char* key) {
    return [key](const History& run) { return &run.metrics[key]; };
  }

  Html label_of(size_t run) const { return legend_key(nth_series(run, names_[run], {})); }

  Html overlay(const std::string& title, Unit unit, Axis::Spacing spacing,
               const TraceOf& trace_of) const {
    Chart chart = by_step(title, unit, {});
    chart.y.spacing = spacing;
    chart.always_has_legend = true;
    for (size_t i = 0; i < runs_.size(); ++i) {
      const Trace* trace = trace_of(runs_[i]);
      if (trace == nullptr) continue;
      const std::vector<Point> points = trace->means();
      if (points.size() > kMostOverlaidPoints)
        chart.note = "A point is the mean since the one before.";
      chart.series.push_back(nth_series(i, names_[i], smoothed(points)));
    }
    return draw(chart);
  }

  std::vector<std::string> names_;
  std::vector<History> runs_;
};

}  // namespace

std::string comparison_page(const std::vector<fs::path>& runs) {
  if (runs.size() > kMostRuns)
    refuse("a page can tell {} runs apart, and these are {}. Give fewer.", kMostRuns, runs.size());
  const Comparison comparison(runs);
  return page(fmt::format("{} runs", runs.size()), comparison.header(),
              {{"Results", comparison.results()},
               {"Learning", comparison.learning()},
               {"Sets", comparison.sets()},
               {"Config", comparison.config()}});
}

}  // namespace headroom::report
