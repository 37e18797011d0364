#include <algorithm>

#include "base/units.h"
#include "report/chart.h"
#include "report/page.h"
#include "report/pages.h"

namespace headroom::report {
namespace {

using Moment = plan::Profile::Moment;

constexpr int kMostPoints = 500;
constexpr size_t kMostHoldings = 10, kMostProfiles = 8;

Html bytes_cell(int64_t bytes) { return Html(format_bytes(bytes)); }

// Thins the moments out to at most kMostPoints. It keeps the fullest moment of each interval, so
// that the peak is drawn.
std::vector<int> moments_to_draw(const plan::Profile& profile) {
  const auto count = static_cast<int>(profile.moments.size());
  const int stride = ceil_div(count, kMostPoints);
  std::vector<int> chosen;
  for (int first = 0; first < count; first += stride) {
    const auto begin = profile.moments.begin();
    chosen.push_back(static_cast<int>(
        std::max_element(begin + first, begin + std::min(first + stride, count),
                         [](const Moment& a, const Moment& b) { return a.bytes() < b.bytes(); }) -
        begin));
  }
  return chosen;
}

Html profile_chart(const plan::RankPlan& rank, const plan::Profile& profile) {
  const std::string which =
      rank.micro_batches == 1
          ? "A step with the longest utterance, in one micro-batch"
          : fmt::format("The largest of the {} micro-batches of a step with the longest utterance",
                        rank.micro_batches);
  const int blocks = profile.recomputed_blocks;
  Chart chart{.title = "Memory across a step",
              .note = fmt::format("{}: {} utterance{}, with {} recomputed.", which,
                                  profile.utterances, profile.utterances == 1 ? "" : "s",
                                  blocks > 0 ? fmt::format("{} of the blocks", blocks) : "nothing"),
              .x = {"op", Unit::kCount, Axis::Spacing::kTight},
              .y = {.unit = Unit::kBytes},
              .wide = true};
  const std::vector<int> drawn = moments_to_draw(profile);
  const auto add = [&](const char* name, int colour, int64_t fixed, int64_t Moment::*varying = {}) {
    if (fixed == 0 && varying == nullptr) return;
    Series series{name, {}, colour, Series::Style::kArea};
    for (const int index : drawn) {
      const Moment& moment = profile.moments[index];
      series.points.push_back({.x = static_cast<double>(index),
                               .y = static_cast<double>(varying ? moment.*varying : fixed),
                               .place = moment.op});
    }
    chart.series.push_back(std::move(series));
  };
  add("margin", Series::kGrey, rank.margin);
  add("weights", 4, rank.weights);
  add("gradients", 6, rank.gradients);
  add("optimizer", 2, rank.optimizer);
  add("activations", 0, 0, &Moment::activations);
  add("their gradients", 3, 0, &Moment::gradients);
  add("workspace", 1, 0, &Moment::workspace);
  chart.add_level("limit", static_cast<double>(rank.limits.device));
  chart.marks = {{static_cast<double>(drawn.front()), "forward"},
                 {static_cast<double>(profile.backward_start), "backward"}};
  return draw(chart);
}

Html peak_table(const plan::Profile& profile) {
  const Moment& peak = profile.moments[profile.peak];
  std::vector<std::vector<Html>> rows;
  for (const plan::Profile::Holding& holding : profile.at_peak) {
    if (rows.size() == kMostHoldings) break;
    rows.push_back({Html(holding.kind), Html(with_commas(holding.buffers)),
                    bytes_cell(holding.bytes),
                    meter(static_cast<double>(holding.bytes) / static_cast<double>(peak.bytes()))});
  }
  return card(
      "What the arena holds at its peak",
      note(fmt::format("{} at {}; {} with the gaps between buffers.", format_bytes(peak.bytes()),
                       peak.op, format_bytes(profile.arena_bytes))) +
          table({"Made by", "Buffers ", "Size ", "Share"}, rows),
      true);
}

Html headlines(const plan::RankPlan& rank) {
  return tiles(tile("Total", format_bytes(rank.planned() + rank.margin),
                    "of " + format_bytes(rank.limits.device)) +
               tile("State", format_bytes(rank.state()), "weights, gradients, optimizer") +
               tile("Arena", format_bytes(rank.arena.reserved), "activations and workspace") +
               tile("Host RAM", format_bytes(rank.host), "for a rank") +
               tile("Longest utterance", format_duration(rank.longest_seconds), "that fits alone"));
}

}  // namespace

std::string plan_page(std::string_view title, std::string_view headline,
                      const plan::MemoryPlan& plan,
                      const std::map<int64_t, plan::Profile>& profiles) {
  const bool fits = plan.refusal.empty();
  Html header = Html::of("<h1><bdi>{}</bdi> {}</h1>", title,
                         fits ? badge("fits", Tone::kGood) : badge("does not fit", Tone::kBad)) +
                note(fmt::format("{}. {} Computed, not measured.", headline, plan.strategy));
  if (!fits) header += warning(plan.refusal);
  for (const std::string& text : plan.warnings) header += warning(text);

  std::map<int64_t, std::vector<size_t>> ranks_by_limit;
  for (size_t rank = 0; rank < plan.ranks.size(); ++rank)
    ranks_by_limit[plan.ranks[rank].limits.device].push_back(rank);
  std::vector<Section> sections;
  for (const auto& [limit, ranks] : ranks_by_limit) {
    if (sections.size() == kMostProfiles) {
      header += warning(fmt::format("Only the {} smallest limits are drawn.", kMostProfiles));
      break;
    }
    const plan::RankPlan& rank = plan.ranks[ranks.front()];
    Html body = headlines(rank);
    if (const auto found = profiles.find(limit); found != profiles.end())
      body += grid(profile_chart(rank, found->second) + peak_table(found->second));
    sections.push_back({fmt::format("{} with {}",
                                    ranks.size() > 1 ? fmt::format("{} ranks", ranks.size())
                                                     : fmt::format("Rank {}", ranks.front()),
                                    format_bytes(limit)),
                        body});
  }
  return page(title, header, sections);
}

}  // namespace headroom::report
