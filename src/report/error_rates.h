#pragma once

#include "infer/scoring/leaderboard.h"
#include "report/fields.h"
#include "report/trace.h"

namespace headroom::report {

// Of a line of validation.jsonl, or of one of its sets: the normalised rate, or the raw one if the
// line is from before scores were normalised.
double wer_in(const Json& score);
double cer_in(const Json& score);
// "1.92% to 6.10%", or nothing.
std::string interval_in(const Json& score);

// What validation.jsonl says of errors, in a size that does not grow with the run.
class ErrorRates {
 public:
  void add(const Json& record);

  // Lines of the file, or null. The best is on the newest one's data. `before` is that of step 0,
  // if it compares with the best.
  const Json& newest() const { return newest_; }
  const Json& best() const;
  const Json& before() const;

  // In a band, its confidence interval.
  std::vector<Point> wer_curve() const;

  Trace wer, cer;
  Trace substitutions, deletions, insertions;  // As shares of the reference's words.
  std::vector<std::pair<std::string, Trace>> wer_by_set;
  // Where the data or score.normalize changed, so that the rates on either side do not compare.
  std::vector<Chart::Mark> breaks;

 private:
  void add_set(int64_t step, const Json& set);

  scoring::Leaderboard leaderboard_;
  std::map<int64_t, Json> leaders_;  // By step.
  Json first_, newest_;
  Trace low_, high_;
};

// Whether two lines have the same data and the same score.normalize.
bool are_comparable(const Json& one, const Json& other);

}  // namespace headroom::report
