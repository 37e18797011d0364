#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>

#include "formats/json.h"
#include "infer/scoring/normalizer.h"

namespace headroom::scoring {

// The fields by which a line of validation.jsonl is ranked. A score that the line lacks is
// infinite.
struct Standing {
  // A line that was written before scores were normalised counts as score.normalize=none.
  explicit Standing(const nlohmann::ordered_json& record);

  int64_t step;
  uint64_t data;  // The fingerprint of the validation data.
  Normalize normalize = Normalize::kNone;
  double wer, raw_wer, loss;
  // False if the references had no words, since the loss then favours a model that outputs nothing.
  bool competes = true;
};

// Tracks a run's best validation: the lowest normalised WER, with ties broken by the loss. Scores
// on different data or with a different score.normalize are not comparable, so each combination of
// the two has its own leader.
class Leaderboard {
 public:
  bool would_lead(const Standing& standing) const;
  // Returns whether `standing` takes the lead. In a tie, the earlier validation keeps it.
  bool add(const Standing& standing);

  std::set<int64_t> leading_steps() const;
  // Returns the best leader on the same data as `newest`. Leaders with different score.normalize
  // are compared by their raw WER, the only rate that they share, and then by the loss. A tie goes
  // to the leader with the same score.normalize as `newest`.
  std::optional<Standing> best_beside(const Standing& newest) const;

 private:
  std::map<std::pair<uint64_t, Normalize>, Standing> leaders_;
};

}  // namespace headroom::scoring
