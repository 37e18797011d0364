#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "infer/scoring/edits.h"
#include "infer/scoring/normalizer.h"

namespace headroom::scoring {

// Edits, summed over utterances. Characters are Unicode code points.
struct ErrorCounts {
  int64_t words = 0, substitutions = 0, deletions = 0, insertions = 0;
  int64_t characters = 0, character_errors = 0;
  int64_t unspaced_words = 0;  // How many of `words` are characters of scripts without spaces.

  ErrorCounts& operator+=(const ErrorCounts& other);

  int64_t word_errors() const { return substitutions + deletions + insertions; }
  // The rates are fractions, not percentages. They are empty if the references have no words.
  std::optional<double> wer() const;
  std::optional<double> cer() const;
};

// The error statistics of a set of utterances. They do not depend on the order in which utterances
// are added, and so not on the number of ranks.
struct Tally {
  ErrorCounts raw, normalized;
  // These two maps count the normalised words.
  std::map<WordPair, int64_t> confusions;
  std::map<std::pair<int64_t, int64_t>, int64_t> utterances_by_errors_and_words;

  static Tally of(std::string_view reference, std::string_view hypothesis, Normalize how);
  Tally& operator+=(const Tally& other);

  // Returns up to `most` confusions with their counts, the commonest first.
  std::vector<std::pair<WordPair, int64_t>> commonest_confusions(size_t most) const;
  // The 95% confidence interval of the normalised WER. It is empty unless at least two utterances
  // have reference words.
  std::optional<std::pair<double, double>> wer_interval() const;
};

}  // namespace headroom::scoring
