#pragma once

#include "infer/scoring/leaderboard.h"
#include "report/fields.h"
#include "report/trace.h"

namespace headroom::report {

// These read a line of validation.jsonl, or one of its sets. They return the normalised rate, or
// the raw rate if the line was written before scores were normalised.
double wer_in(const Json& score);
double cer_in(const Json& score);
// Returns the WER's confidence interval, as in "1.92% to 6.10%", or "" if there is none.
std::string interval_in(const Json& score);

// A summary of the error rates in validation.jsonl, whose size does not grow with the run.
class ErrorRates {
 public:
  void add(const Json& record);

  // Each returns a line of the file, or null. best() considers only validations on the same data as
  // newest(). before() is the validation at step 0, if it is comparable with best().
  const Json& newest() const { return newest_; }
  const Json& best() const;
  const Json& before() const;

  // The WER over the steps, with its confidence interval as the band.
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
