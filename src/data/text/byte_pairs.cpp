#include "data/text/byte_pairs.h"

#include <algorithm>
#include <optional>
#include <set>

#include "base/unicode.h"

namespace headroom::data {
namespace {

std::vector<std::string> characters_of_word(std::string_view word) {
  std::vector<std::string> pieces;
  for (const char32_t character : code_points(word)) pieces.push_back(to_utf8(character));
  return pieces;
}

// Keeps the counts of all pairs up to date, so that a merge looks only at the words that have it.
class PairCounts {
 public:
  explicit PairCounts(const std::map<std::string, int64_t>& word_counts) {
    for (const auto& [word, count] : word_counts) {
      words_.push_back({characters_of_word(word), count});
      tally(words_.size() - 1, 1);
    }
  }

  std::optional<Merge> commonest() const {
    if (ranking_.empty() || -ranking_.begin()->first < 2) return std::nullopt;
    return ranking_.begin()->second;
  }

  void merge(const Merge& pair) {
    for (const size_t index : std::exchange(pairs_[pair].words, {})) {
      tally(index, -1);
      std::vector<std::string>& pieces = words_[index].pieces;
      for (size_t i = 0; i + 1 < pieces.size(); ++i) {
        if (pieces[i] != pair.first || pieces[i + 1] != pair.second) continue;
        pieces[i] += pair.second;
        pieces.erase(pieces.begin() + static_cast<int64_t>(i) + 1);
      }
      tally(index, 1);
    }
  }

 private:
  struct Word {
    std::vector<std::string> pieces;
    int64_t count;
  };
  struct Occurrences {
    int64_t count = 0;
    std::set<size_t> words;
  };

  void tally(size_t index, int sign) {
    const Word& word = words_[index];
    for (size_t i = 0; i + 1 < word.pieces.size(); ++i) {
      const Merge pair = {word.pieces[i], word.pieces[i + 1]};
      Occurrences& found = pairs_[pair];
      ranking_.erase({-found.count, pair});
      found.count += sign * word.count;
      ranking_.emplace(-found.count, pair);
      if (sign > 0) found.words.insert(index);
    }
  }

  std::vector<Word> words_;
  std::map<Merge, Occurrences> pairs_;
  std::set<std::pair<int64_t, Merge>> ranking_;  // Counts are negated, to put the highest first.
};

}  // namespace

Merge merge_of(const nlohmann::json& written) {
  if (!written.is_string()) return written;
  const std::string text = written;
  const size_t space = text.find(' ');
  return {text.substr(0, space), text.substr(space + 1)};
}

Segment byte_pair_segmenter(const nlohmann::json& merges) {
  std::map<Merge, size_t> ranks;
  for (const nlohmann::json& merge : merges) ranks.emplace(merge_of(merge), ranks.size());
  return [ranks = std::move(ranks)](std::string_view word) {
    constexpr size_t kNever = SIZE_MAX;
    std::vector<std::string> pieces = characters_of_word(word);
    const auto rank_at = [&](size_t left) {
      if (left + 1 == pieces.size()) return kNever;
      const auto merge = ranks.find({pieces[left], pieces[left + 1]});
      return merge == ranks.end() ? kNever : merge->second;
    };
    std::vector<size_t> rank(pieces.size());  // The rank of merging each piece with the next.
    for (size_t left = 0; left < rank.size(); ++left) rank[left] = rank_at(left);
    while (pieces.size() > 1) {
      const auto left = std::min_element(rank.begin(), rank.end()) - rank.begin();
      if (rank[left] == kNever) break;
      pieces[left] += pieces[left + 1];
      pieces.erase(pieces.begin() + left + 1);
      rank.erase(rank.begin() + left + 1);
      rank[left] = rank_at(left);
      if (left > 0) rank[left - 1] = rank_at(left - 1);
    }
    return pieces;
  };
}

std::vector<Merge> learn_merges(const std::map<std::string, int64_t>& word_counts, int most) {
  PairCounts counts(word_counts);
  std::vector<Merge> merges;
  while (std::ssize(merges) < most) {
    const std::optional<Merge> next = counts.commonest();
    if (!next) break;
    counts.merge(merges.emplace_back(*next));
  }
  return merges;
}

}  // namespace headroom::data
