#include "report/page.h"
#include "report/sections.h"

namespace headroom::report {
namespace {

Html share_cell(double share) { return Html(format_value(share, Unit::kShare)); }

// `before` is the same set's score at step 0, where the table has such a column.
std::vector<Html> score_row(const Html& name, const Json& score, const Json* before) {
  std::vector<Html> row = {name};
  if (before != nullptr) row.push_back(share_cell(wer_in(*before)));
  row.push_back(Html::of("<b>{}</b>", share_cell(wer_in(score))));
  row.emplace_back(interval_in(score));
  for (const char* key : {"words", "substitutions", "deletions", "insertions"})
    row.push_back(cell_of(field_in(score, "normalized"), key, Unit::kCount));
  row.push_back(share_cell(cer_in(score)));
  row.push_back(cell_of(score, "wer", Unit::kShare));
  return row;
}

Html scores_card(const std::string& title, const Json& record, const Json& before) {
  const bool has_before = !before.is_null() && count_in(record, "step") > 0;
  std::vector<std::string> headings = {"Set",         "WER ",           "95% interval ",
                                       "Words ",      "Substitutions ", "Deletions ",
                                       "Insertions ", "CER ",           "Raw WER "};
  if (has_before) headings.insert(headings.begin() + 1, "WER before training ");
  const Json& sets = list_in(record, "sets");
  const Json& sets_before = list_in(before, "sets");
  std::vector<std::vector<Html>> rows;
  for (size_t i = 0; i < sets.size(); ++i) {
    static const Json absent;
    const Json& earlier = sets_before.size() == sets.size() ? sets_before[i] : absent;
    rows.push_back(score_row(Html::of("<code>{}</code>", text_in(sets[i], "name")), sets[i],
                             has_before ? &earlier : nullptr));
  }
  if (rows.size() != 1)
    rows.push_back(score_row(Html("All"), record, has_before ? &before : nullptr));
  return card(fmt::format("{}, step {}", title, with_commas(count_in(record, "step"))),
              note(fmt::format("With score.normalize={}.", text_in(record, "normalize"))) +
                  table(headings, rows),
              true);
}

Html confusions_card(const Json& record) {
  const auto word_cell = [](const Json& confusion, const char* key) {
    const std::string word = text_in(confusion, key);
    return word.empty() ? Html::of(R"(<span class="plain">none</span>)")
                        : Html::of(R"(<p dir="auto">{}</p>)", word);
  };
  std::vector<std::vector<Html>> rows;
  for (const Json& confusion : list_in(field_in(record, "normalized"), "confusions")) {
    rows.push_back({word_cell(confusion, "reference"), word_cell(confusion, "hypothesis"),
                    cell_of(confusion, "count", Unit::kCount)});
  }
  if (rows.empty()) return {};
  return card("The commonest errors, step " + with_commas(count_in(record, "step")),
              table({"Reference", "Hypothesis", "Times "}, rows), false);
}

Html sets_chart(const ErrorRates& errors) {
  if (errors.wer_by_set.size() < 2) return {};
  Chart chart = by_step("WER of each set", Unit::kShare, {});
  for (const auto& [name, trace] : errors.wer_by_set)
    chart.series.push_back(nth_series(chart.series.size(), name, trace.means()));
  chart.y.spacing = Axis::Spacing::kAutomatic;
  chart.marks = errors.breaks;
  return draw(chart);
}

Html kinds_chart(const ErrorRates& errors) {
  Chart chart = by_step("Kinds of error", Unit::kShare,
                        {{"substitutions", errors.substitutions.means(), 1},
                         {"deletions", errors.deletions.means(), 0},
                         {"insertions", errors.insertions.means(), 3}},
                        "As shares of the references' words. They add up to the WER.");
  chart.marks = errors.breaks;
  return draw(chart);
}

}  // namespace

Html error_section(const History& history) {
  const ErrorRates& errors = history.errors;
  const Json &best = errors.best(), &newest = errors.newest();
  Html cards;
  if (best.contains("normalized")) cards += scores_card("At best", best, errors.before());
  if (newest.contains("normalized") && newest != best) {
    cards += scores_card("At the last validation", newest,
                         are_comparable(newest, best) ? errors.before() : Json());
  }
  return grid(cards + sets_chart(errors) + kinds_chart(errors) +
              confusions_card(best.contains("normalized") ? best : newest));
}

}  // namespace headroom::report
