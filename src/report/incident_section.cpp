#include <ranges>

#include "base/process.h"
#include "base/text.h"
#include "report/page.h"
#include "report/sections.h"

namespace headroom::report {
namespace {

constexpr size_t kOpenIds = 4, kMostIds = 200, kOpenRows = 8;

Html utterances_of(const Json& incident) {
  const Json& ids = list_in(incident, "utterances");
  Html open;
  Html folded;
  for (size_t i = 0; i < std::min(ids.size(), kMostIds); ++i) {
    const std::string id = ids[i].is_string() ? ids[i].get<std::string>() : "?";
    (i < kOpenIds ? open : folded) += Html::of(R"(<code class="id">{}</code>)", id);
  }
  if (folded.empty()) return open;
  if (ids.size() > kMostIds) folded += note("incidents.jsonl has the rest.");
  return open +
         Html::of("<details><summary>{} more</summary>{}</details>", ids.size() - kOpenIds, folded);
}

std::vector<Html> row_of(const fs::path& run, const Json& incident) {
  Html what = Html::of("<p>{}</p>", text_in(incident, "message"));
  if (!text_in(incident, "batch").empty()) {
    what += Html::of(R"(<p class="plain"><code>{}</code></p>)",
                     shell_words({"headroom", "replay", run.string(), "--incident",
                                  std::to_string(count_in(incident, "incident"))}));
  }
  const std::string action = text_in(incident, "action");
  return {cell_of(incident, "step", Unit::kCount), cell_of(incident, "rank", Unit::kCount),
          badge(action, action == "skipped" || action == "stopped" ? Tone::kBad : Tone::kPlain),
          what, utterances_of(incident)};
}

Html card_of(const fs::path& run, const std::string& kind, const IncidentsOfKind& incidents) {
  std::vector<std::vector<Html>> open;
  std::vector<std::vector<Html>> folded;
  for (const Json& incident : std::views::reverse(incidents.newest))
    (open.size() < kOpenRows ? open : folded).push_back(row_of(run, incident));
  std::vector<std::string> counts;
  counts.reserve(incidents.by_action.size());
  for (const auto& [action, count] : incidents.by_action)
    counts.push_back(with_commas(count) + " " + action);

  const std::vector<std::string> headings = {"Step ", "Rank ", "Action", "What happened",
                                             "Utterances"};
  Html body = table(headings, open);
  if (!folded.empty()) {
    body += Html::of("<details><summary>{} earlier</summary>{}</details>", folded.size(),
                     table(headings, folded));
  }
  if (const int64_t unlisted = incidents.count - std::ssize(incidents.newest); unlisted > 0)
    body += note(fmt::format("incidents.jsonl has the {} before these.", with_commas(unlisted)));
  return card(fmt::format("{}: {}", kind, join(counts, ", ")), body, true);
}

}  // namespace

Html incident_section(const History& history) {
  if (history.incidents.empty()) return note("None.");
  Html cards;
  for (const auto& [kind, incidents] : history.incidents)
    cards += card_of(fs::absolute(history.folder), kind, incidents);
  return grid(cards);
}

}  // namespace headroom::report
