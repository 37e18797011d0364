#include "infer/scoring/error_rate.h"

#include <algorithm>

#include "base/random.h"
#include "base/unicode.h"
#include "infer/scoring/scripts.h"

namespace headroom::scoring {
namespace {

constexpr size_t kResamples = 1000;

std::optional<double> ratio(int64_t errors, int64_t total) {
  if (total == 0) return std::nullopt;
  return static_cast<double>(errors) / static_cast<double>(total);
}

ErrorCounts count_errors(const ComparedWords& words, Normalize how,
                         std::map<WordPair, int64_t>* confusions) {
  const std::vector<char32_t> characters = code_points(text_of(words.reference, how));
  ErrorCounts counts{
      .words = std::ssize(words.reference),
      .characters = std::ssize(characters),
      .character_errors = count_edits(characters, code_points(text_of(words.hypothesis, how)))};
  if (how != Normalize::kNone)
    counts.unspaced_words = std::ranges::count_if(characters, is_unspaced);
  for (const WordPair& pair : align(words.reference, words.hypothesis)) {
    if (pair.wanted == pair.heard) continue;
    ++(pair.wanted.empty()  ? counts.insertions
       : pair.heard.empty() ? counts.deletions
                            : counts.substitutions);
    if (confusions != nullptr) ++(*confusions)[pair];
  }
  return counts;
}

}  // namespace

ErrorCounts& ErrorCounts::operator+=(const ErrorCounts& other) {
  words += other.words;
  substitutions += other.substitutions;
  deletions += other.deletions;
  insertions += other.insertions;
  characters += other.characters;
  character_errors += other.character_errors;
  unspaced_words += other.unspaced_words;
  return *this;
}

std::optional<double> ErrorCounts::wer() const { return ratio(word_errors(), words); }
std::optional<double> ErrorCounts::cer() const { return ratio(character_errors, characters); }

Tally Tally::of(std::string_view reference, std::string_view hypothesis, Normalize how) {
  Tally tally;
  tally.raw = count_errors({reference, hypothesis, Normalize::kNone}, Normalize::kNone, nullptr);
  tally.normalized = count_errors({reference, hypothesis, how}, how, &tally.confusions);
  tally.utterances_by_errors_and_words[{tally.normalized.word_errors(), tally.normalized.words}] =
      1;
  return tally;
}

Tally& Tally::operator+=(const Tally& other) {
  raw += other.raw;
  normalized += other.normalized;
  for (const auto& [pair, count] : other.confusions) confusions[pair] += count;
  for (const auto& [kind, count] : other.utterances_by_errors_and_words)
    utterances_by_errors_and_words[kind] += count;
  return *this;
}

std::vector<std::pair<WordPair, int64_t>> Tally::commonest_confusions(size_t most) const {
  std::vector<std::pair<WordPair, int64_t>> commonest(std::min(most, confusions.size()));
  std::partial_sort_copy(confusions.begin(), confusions.end(), commonest.begin(), commonest.end(),
                         [](const auto& a, const auto& b) {
                           return a.second != b.second ? a.second > b.second : a.first < b.first;
                         });
  return commonest;
}

// A percentile bootstrap. It resamples whole utterances, since errors within an utterance are
// correlated.
std::optional<std::pair<double, double>> Tally::wer_interval() const {
  std::vector<std::pair<int64_t, int64_t>> utterances;
  int64_t with_words = 0;
  for (const auto& [kind, count] : utterances_by_errors_and_words) {
    utterances.insert(utterances.end(), count, kind);
    if (kind.second > 0) with_words += count;
  }
  if (with_words < 2) return std::nullopt;
  // With no errors every resample gives 0, which would claim certainty, so the rule of three gives
  // the upper bound instead.
  if (normalized.word_errors() == 0)
    return std::pair{0.0, std::min(3 / static_cast<double>(normalized.words), 1.0)};

  const auto size = static_cast<uint32_t>(utterances.size());
  std::vector<double> rates;
  for (uint64_t resample = 0; rates.size() < kResamples; ++resample) {
    const RandomKey key = RandomKey{}.derive(resample);
    int64_t errors = 0, words = 0;
    for (uint32_t draw = 0; draw < size; ++draw) {
      const auto& drawn = utterances[key.below(size, draw)];
      errors += drawn.first;
      words += drawn.second;
    }
    if (const std::optional<double> rate = ratio(errors, words)) rates.push_back(*rate);
  }
  std::ranges::sort(rates);
  constexpr size_t kInEachTail = kResamples / 40;
  return std::pair{rates[kInEachTail], rates[kResamples - 1 - kInEachTail]};
}

}  // namespace headroom::scoring
