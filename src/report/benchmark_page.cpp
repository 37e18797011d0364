#include "report/page.h"
#include "report/pages.h"
#include "report/sections.h"

namespace headroom::report {
namespace {

using Style = Series::Style;

std::vector<Point> by_ranks(const Json& rows, const char* key) {
  std::vector<Point> points;
  for (const Json& row : rows) points.push_back({number_in(row, "ranks"), number_in(row, key)});
  return points;
}

Html time_split(const Json& row) {
  double total = 0;
  for (const TimePart& part : kTimeParts) total += number_in(row, part.key);
  Html parts;
  int colour = 0;
  for (const TimePart& part : kTimeParts) {
    const double share = number_in(row, part.key) / total;
    parts += Html::of(R"(<i class="c{}" style="width:{:.2f}%" title="{} {}"></i>)", colour++,
                      share > 0 ? 100 * share : 0.0, part.name, format_value(share, Unit::kShare));
  }
  return Html::of(R"(<div class="meter split">{}</div>)", parts);
}

struct Sweep {
  const char* name;
  const Json& rows;
  int colour;
};

Html sweep_table(const std::vector<Sweep>& sweeps) {
  std::vector<std::vector<Html>> rows;
  for (const Sweep& sweep : sweeps) {
    for (const Json& row : sweep.rows) {
      rows.push_back({Html(sweep.name), cell_of(row, "ranks", Unit::kCount),
                      cell_of(row, "audio_seconds_per_second", Unit::kNumber),
                      cell_of(row, "efficiency", Unit::kShare),
                      cell_of(row, "step_seconds", Unit::kSeconds), Html(text_in(row, "sharded")),
                      time_split(row)});
    }
  }
  Html legend;
  int colour = 0;
  for (const TimePart& part : kTimeParts)
    legend += Html::of(R"(<span class="key c{}">{}</span>)", colour++, part.name);
  return card(
      "Where a step's time goes",
      Html::of(R"(<div class="legend">{}</div>)", legend) +
          table({"Scaling ", "Ranks ", "Audio s/s ", "Efficiency ", "Step ", "Sharded ", "Time"},
                rows),
      true);
}

// The first sweep must have at least one row.
Html draw_sweeps(const std::vector<Sweep>& sweeps, Style style, const std::string& suffix) {
  const Axis ranks{"ranks", Unit::kCount, Axis::Spacing::kDoubling};
  Chart speed{.title = "Throughput" + suffix,
              .note = "Seconds of audio a second.",
              .x = ranks,
              .y = {.spacing = Axis::Spacing::kAutomatic}};
  Chart efficiency{.title = "Efficiency" + suffix,
                   .note = "Throughput for a rank, against the smallest job.",
                   .x = ranks,
                   .y = {.unit = Unit::kShare}};
  Series ideal{"ideal", by_ranks(sweeps.front().rows, "audio_seconds_per_second"), Series::kGrey,
               Style::kDashed};
  const double for_rank = ideal.points.front().y / ideal.points.front().x;
  for (Point& point : ideal.points) point.y = for_rank * point.x;
  speed.series.push_back(ideal);
  for (const Sweep& sweep : sweeps) {
    speed.series.push_back(
        {sweep.name, by_ranks(sweep.rows, "audio_seconds_per_second"), sweep.colour, style});
    efficiency.series.push_back(
        {sweep.name, by_ranks(sweep.rows, "efficiency"), sweep.colour, style});
  }
  return grid(draw(speed) + draw(efficiency) + sweep_table(sweeps));
}

void add_scaling(const Json& json, const std::string& file, std::vector<Section>& sections) {
  std::vector<Sweep> measured;
  for (const Sweep& sweep :
       {Sweep{"weak", list_in(json, "weak"), 0}, Sweep{"strong", list_in(json, "strong"), 1}}) {
    if (!sweep.rows.empty()) measured.push_back(sweep);
  }
  if (!measured.empty()) {
    sections.push_back(
        {"Scaling, measured",
         note(fmt::format(
             "{}: {} parameters, in {} on {}. In weak scaling each rank has {} s of audio "
             "in a step; in strong scaling they divide that.",
             file, with_commas(count_in(json, "parameters")), text_in(json, "precision"),
             text_in(json, "device"), number_in(json, "batch_seconds"))) +
             draw_sweeps(measured, Style::kLine, "")});
  }
  const Json& projection = field_in(json, "projection");
  if (list_in(projection, "weak").empty()) return;
  sections.push_back(
      {"Scaling, projected", warning(text_in(projection, "label")) +
                                 draw_sweeps({{"projected", list_in(projection, "weak"), 4}},
                                             Style::kDashed, ", projected")});
}

void add_links(const Json& json, const std::string& file, std::vector<Section>& sections) {
  std::map<std::string, std::vector<Point>> by_collective;
  for (const Json& row : list_in(json, "results")) {
    by_collective[text_in(row, "collective")].push_back(
        {number_in(row, "bytes"), number_in(row, "bus_bytes_per_second") / 1e9});
  }
  Chart chart{.title = "Bus bandwidth, in GB/s",
              .note = fmt::format("{}: {} on {} × {}.", file, text_in(json, "library"),
                                  count_in(json, "ranks"), text_in(json, "device")),
              .x = {"size", Unit::kBytes, Axis::Spacing::kDoubling},
              .wide = true};
  for (const auto& [name, points] : by_collective)
    chart.series.push_back({name, points, static_cast<int>(chart.series.size()) % Series::kGrey});
  if (const Html drawn = draw(chart); !drawn.empty()) sections.push_back({"Links", grid(drawn)});
}

}  // namespace

std::string benchmark_page(const std::vector<fs::path>& files) {
  std::vector<Section> sections;
  for (const fs::path& file : files) {
    const Json json = Json::parse(read_file(file, "the results", 64 * kMiB), nullptr, false);
    const size_t before = sections.size();
    add_scaling(json, file.filename(), sections);
    add_links(json, file.filename(), sections);
    if (sections.size() > before) continue;
    refuse(
        "{}: this is not what `bench scaling --json` or `bench comm --json` prints. Give such a "
        "file, with no log lines in it, or a run folder.",
        file.string());
  }
  return page("Scaling", Html::of("<h1>Scaling</h1>"), sections);
}

}  // namespace headroom::report
