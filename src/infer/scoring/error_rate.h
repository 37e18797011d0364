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
  int64_t unspaced_words = 0;  // Of `words`, the characters of scripts without spaces.

  ErrorCounts& operator+=(const ErrorCounts& other);

  int64_t word_errors() const { return substitutions + deletions + insertions; }
  // Fractions. References without words have neither.
  std::optional<double> wer() const;
  std::optional<double> cer() const;
};

// All that is kept of some utterances' errors. It does not depend on the order in which they are
// added, and so not on the number of ranks.
struct Tally {
  ErrorCounts raw, normalized;
  // These two are of the normalised words.
  std::map<WordPair, int64_t> confusions;
  std::map<std::pair<int64_t, int64_t>, int64_t> utterances_by_errors_and_words;

  static Tally of(std::string_view reference, std::string_view hypothesis, Normalize how);
  Tally& operator+=(const Tally& other);

  // With their counts, from the commonest down.
  std::vector<std::pair<WordPair, int64_t>> commonest_confusions(size_t most) const;
  // The 95% confidence interval of the normalised WER. It takes two utterances with words.
  std::optional<std::pair<double, double>> wer_interval() const;
};

}  // namespace headroom::scoring
