#include "report/error_rates.h"

namespace headroom::report {
namespace {

constexpr size_t kMostSets = 64, kMostBreaks = 8;

const Json kNoLine;

// NaN if there is no interval.
double interval_end(const Json& score, size_t end) {
  const Json& ends = list_in(field_in(score, "normalized"), "wer_interval");
  return ends.size() == 2 && ends[end].is_number() ? ends[end].get<double>() : NAN;
}

}  // namespace

double wer_in(const Json& score) {
  return number_in(score, score.contains("normalized_wer") ? "normalized_wer" : "wer");
}

double cer_in(const Json& score) {
  return number_in(score.contains("normalized") ? score["normalized"] : score, "cer");
}

std::string interval_in(const Json& score) {
  if (std::isnan(interval_end(score, 0))) return "";
  return format_value(interval_end(score, 0), Unit::kShare) + " to " +
         format_value(interval_end(score, 1), Unit::kShare);
}

bool are_comparable(const Json& one, const Json& other) {
  const scoring::Standing left(one), right(other);
  return left.data == right.data && left.normalize == right.normalize;
}

void ErrorRates::add(const Json& record) {
  const scoring::Standing standing(record);
  const int64_t step = standing.step;
  if (leaderboard_.add(standing)) {
    leaders_[step] = record;
    const std::set<int64_t> leading = leaderboard_.leading_steps();
    std::erase_if(leaders_, [&](const auto& entry) { return !leading.contains(entry.first); });
  }
  if (step == 0) first_ = record;
  if (!newest_.is_null() && !are_comparable(newest_, record) && breaks.size() < kMostBreaks) {
    const bool same_data = scoring::Standing(newest_).data == standing.data;
    breaks.push_back({static_cast<double>(step),
                      std::string(same_data ? name_of(standing.normalize) : "other data")});
  }
  newest_ = record;

  const double rate = wer_in(record);
  if (std::isnan(rate)) return;
  wer.add(step, rate);
  cer.add(step, cer_in(record));
  // low_ and high_ get a point wherever `wer` does. Without an interval, both equal the rate.
  low_.add(step, std::fmin(interval_end(record, 0), rate));
  high_.add(step, std::fmax(interval_end(record, 1), rate));
  const Json& counts = field_in(record, "normalized");
  const double words = number_in(counts, "words");
  substitutions.add(step, number_in(counts, "substitutions") / words);
  deletions.add(step, number_in(counts, "deletions") / words);
  insertions.add(step, number_in(counts, "insertions") / words);
  for (const Json& set : list_in(record, "sets")) add_set(step, set);
}

void ErrorRates::add_set(int64_t step, const Json& set) {
  const std::string name = text_in(set, "name");
  const auto found = std::ranges::find(wer_by_set, name, &std::pair<std::string, Trace>::first);
  if (found != wer_by_set.end()) return found->second.add(step, wer_in(set));
  if (wer_by_set.size() < kMostSets)
    wer_by_set.emplace_back(name, Trace()).second.add(step, wer_in(set));
}

const Json& ErrorRates::best() const {
  const std::optional<scoring::Standing> found =
      leaderboard_.best_beside(scoring::Standing(newest_));
  return found ? leaders_.at(found->step) : kNoLine;
}

const Json& ErrorRates::before() const {
  return !best().is_null() && are_comparable(first_, best()) ? first_ : kNoLine;
}

std::vector<Point> ErrorRates::wer_curve() const {
  std::vector<Point> points = wer.means();
  const std::vector<Point> lows = low_.means(), highs = high_.means();
  for (size_t i = 0; i < std::min({points.size(), lows.size(), highs.size()}); ++i) {
    points[i].low = lows[i].y;
    points[i].high = highs[i].y;
  }
  return points;
}

}  // namespace headroom::report
