#include <numeric>

#include "report/page.h"
#include "report/sections.h"

namespace headroom::report {
namespace {

constexpr size_t kMostRows = 16;

// The bytes available for a rank's state and arena.
double room_of(const Json& rank) {
  return number_in(rank, "limit_bytes") - number_in(rank, "margin_bytes");
}

double host_limit_of(const Json& rank) { return number_in(rank, "host_limit_bytes"); }

double greatest(const Json& ranks, double (*figure)(const Json&)) {
  double most = 0;
  for (const Json& rank : ranks) most = std::fmax(most, figure(rank));
  return most;
}

double device_limit_of(const Json& rank) { return number_in(rank, "limit_bytes"); }

// The chart is empty unless the run used GPUs.
Html driver_count(const Traces& metrics, const Json& ranks) {
  const std::vector<Point> in_use = metrics["driver_bytes"].maxima();
  if (in_use.empty()) return {};
  Chart chart =
      by_step("GPU memory, as the driver measures it", Unit::kBytes, {{"in use", in_use, 0}},
              "On the fullest card, with the libraries and any other process.");
  chart.add_level("limit", greatest(ranks, device_limit_of));
  return draw(chart);
}

Html over_steps(const History& history, const Json& ranks) {
  const Traces& metrics = history.metrics;
  Chart device =
      by_step("Device memory, planned and used", Unit::kBytes,
              {{"used by ops", metrics["peak_bytes"].maxima(), 0},
               {"planned", metrics["planned_bytes"].maxima(), 1, Series::Style::kDashed}},
              "State and arena, from the steps' layouts, on the rank that has most.");
  device.add_level("limit, less the margin", greatest(ranks, room_of));
  Chart host = by_step("Host RAM", Unit::kBytes, {{"resident", metrics["rss_bytes"].maxima(), 2}},
                       "Resident, on the rank that has most.");
  host.add_level("limit", greatest(ranks, host_limit_of));
  return draw(device) + driver_count(metrics, ranks) + draw(host);
}

// Charts by rank, for runs with too many ranks to list in a table.
Html over_ranks(const Json& ranks) {
  const auto across = [&](const char* key) {
    std::vector<Point> points;
    for (const Json& rank : ranks)
      points.push_back({static_cast<double>(points.size()), number_in(rank, key)});
    return points;
  };
  const Axis by_rank{"rank", Unit::kCount, Axis::Spacing::kTight};
  return draw({.title = "Device memory by rank",
               .x = by_rank,
               .y = {.unit = Unit::kBytes},
               .series = {{"used by ops", across("peak_bytes"), 0},
                          {"planned", across("planned_bytes"), 1, Series::Style::kDashed}}}) +
         draw({.title = "Time at work by rank",
               .note = "The others wait for one that stands out.",
               .x = by_rank,
               .y = {.unit = Unit::kSeconds},
               .series = {{"at work", across("busy_seconds"), 4}}});
}

Html rank_table(const Json& launch, const Json& ranks) {
  std::vector<size_t> listed(ranks.size());
  std::iota(listed.begin(), listed.end(), size_t{0});
  const auto fullness = [&](size_t rank) {
    return std::fmax(number_in(ranks[rank], "peak_bytes") / room_of(ranks[rank]), 0.0);
  };
  std::stable_sort(listed.begin(), listed.end(),
                   [&](size_t a, size_t b) { return fullness(a) > fullness(b); });
  listed.resize(std::min(listed.size(), kMostRows));
  std::sort(listed.begin(), listed.end());

  std::vector<std::vector<Html>> rows;
  for (const size_t number : listed) {
    const Json& rank = ranks[number];
    const auto bytes = [&](const char* key) { return cell_of(rank, key, Unit::kBytes); };
    rows.push_back({Html::of("{}", number), Html::of("<code>{}</code>", text_in(rank, "host")),
                    meter(fullness(number), number_in(rank, "planned_bytes") / room_of(rank)),
                    bytes("peak_bytes"), bytes("planned_bytes"), bytes("state_bytes"),
                    bytes("margin_bytes"), bytes("limit_bytes"), bytes("rss_bytes"),
                    cell_of(rank, "busy_seconds", Unit::kSeconds)});
  }
  return card(
      ranks.size() > kMostRows ? fmt::format("The {} fullest ranks", kMostRows) : "By rank",
      note(fmt::format("The most in steps {} to {}, since the last start. {}",
                       with_commas(count_in(launch, "first_step")),
                       with_commas(count_in(launch, "step")), text_in(launch, "strategy"))) +
          table({"Rank ", "Host", "Share of the limit; the mark is the plan", "Used by ops ",
                 "Planned ", "State ", "Margin ", "Limit ", "Host RAM ", "At work "},
                rows),
      true);
}

}  // namespace

Html memory_section(const History& history) {
  const Json& ranks = list_in(history.launch, "ranks");
  Html cards = over_steps(history, ranks);
  if (ranks.size() > kMostRows) cards += over_ranks(ranks);
  if (!ranks.empty()) cards += rank_table(history.launch, ranks);
  return grid(cards);
}

}  // namespace headroom::report
