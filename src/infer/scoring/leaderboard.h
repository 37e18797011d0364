#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>

#include "infer/scoring/normalizer.h"

namespace headroom::scoring {

// What ranks a line of validation.jsonl. A score that the line lacks is infinite.
struct Standing {
  // A line from before scores were normalised is one of score.normalize=none.
  explicit Standing(const nlohmann::ordered_json& record);

  int64_t step;
  uint64_t data;  // Its fingerprint.
  Normalize normalize = Normalize::kNone;
  double wer, raw_wer, loss;
  bool competes = true;  // Not if its references had no words: their loss is lowest for silence.
};

// The best of a run's validations, by the normalised WER and, among equals, by the loss. Scores on
// other data, or with another score.normalize, do not compare, so each such pair has its own best.
class Leaderboard {
 public:
  bool would_lead(const Standing& standing) const;
  // Returns whether it leads. The earlier of two equals stays in the lead.
  bool add(const Standing& standing);

  std::set<int64_t> leading_steps() const;
  // The best on the data of `newest`. That is the leader with its score.normalize, unless a leader
  // with another has a lower raw WER, the one rate that they share.
  std::optional<Standing> best_beside(const Standing& newest) const;

 private:
  std::map<std::pair<uint64_t, Normalize>, Standing> leaders_;
};

}  // namespace headroom::scoring
