#include "infer/scoring/edits.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

namespace headroom::scoring {
namespace {

constexpr size_t kRowsInBlock = 64;

// A set of rows within one block, as a bit mask.
struct Rows {
  size_t block;
  uint64_t bits;
};

// A column of the table of distances, which has a row for each item of the reference and a column
// for each of the hypothesis. It holds only how each distance differs from the one above it.
class Column {
 public:
  explicit Column(size_t rows) : blocks_((rows + kRowsInBlock - 1) / kRowsInBlock) {}

  bool rises_at(size_t row) const { return is_set(blocks_[row / kRowsInBlock].rises, row); }
  bool falls_at(size_t row) const { return is_set(blocks_[row / kRowsInBlock].falls, row); }

  // Advances to the next column. `matching_rows` lists, in ascending order, the rows whose
  // reference item equals that column's hypothesis item. This is Myers' bit-vector algorithm
  // (Journal of the ACM 46(3), 1999), which does 64 rows at once.
  void advance(std::span<const Rows> matching_rows) {
    auto match = matching_rows.begin();
    // How the row above a block has changed since the last column. The top row always gains one.
    uint64_t gain_above = 1, loss_above = 0;
    for (size_t block = 0; block < blocks_.size(); ++block) {
      auto& [rises, falls] = blocks_[block];
      const bool has_match = match != matching_rows.end() && match->block == block;
      const uint64_t equal = has_match ? (match++)->bits : 0;
      const uint64_t free = equal | loss_above;
      const uint64_t as_diagonal = (((free & rises) + rises) ^ rises) | free | falls;
      const uint64_t gains = falls | ~(as_diagonal | rises), losses = rises & as_diagonal;
      const uint64_t gains_above = gains << 1 | gain_above, losses_above = losses << 1 | loss_above;
      rises = losses_above | ~(as_diagonal | gains_above);
      falls = gains_above & as_diagonal;
      gain_above = gains >> (kRowsInBlock - 1);
      loss_above = losses >> (kRowsInBlock - 1);
    }
  }

 private:
  struct Block {
    uint64_t rises = ~uint64_t{0}, falls = 0;
  };

  static bool is_set(uint64_t bits, size_t row) { return (bits >> (row % kRowsInBlock) & 1) != 0; }

  std::vector<Block> blocks_;
};

// Where each item occurs in the reference.
template <class Item>
class Occurrences {
 public:
  explicit Occurrences(std::span<const Item> reference) {
    for (size_t row = 0; row < reference.size(); ++row) {
      std::vector<Rows>& rows = rows_[reference[row]];
      const size_t block = row / kRowsInBlock;
      if (rows.empty() || rows.back().block != block) rows.push_back({block, 0});
      rows.back().bits |= uint64_t{1} << (row % kRowsInBlock);
    }
  }

  std::span<const Rows> of(const Item& item) const {
    const auto found = rows_.find(item);
    return found == rows_.end() ? std::span<const Rows>() : found->second;
  }

 private:
  std::unordered_map<Item, std::vector<Rows>> rows_;
};

// The table's columns, to be read from the last to the first. Of n columns it stores only every
// sqrt(n)th, and recomputes the columns in between when they are read.
class DistanceTable {
 public:
  DistanceTable(std::span<const std::string> reference, std::span<const std::string> hypothesis)
      : occurrences_(reference),
        hypothesis_(hypothesis),
        stride_(static_cast<size_t>(std::sqrt(hypothesis.size())) + 1) {
    Column column(reference.size());
    for (size_t heard = 0; heard < hypothesis.size(); ++heard) {
      if (heard % stride_ == 0) kept_.push_back(column);
      column.advance(occurrences_.of(hypothesis[heard]));
    }
  }

  // The columns before and after this word of the hypothesis.
  std::pair<const Column&, const Column&> around(size_t heard) {
    const size_t first = heard - heard % stride_;
    if (stretch_.empty() || first != first_) {
      first_ = first;
      stretch_.assign(1, kept_[first / stride_]);
      for (size_t next = first; next <= heard; ++next) {
        stretch_.push_back(stretch_.back());
        stretch_.back().advance(occurrences_.of(hypothesis_[next]));
      }
    }
    return {stretch_[heard - first], stretch_[heard - first + 1]};
  }

 private:
  Occurrences<std::string> occurrences_;
  std::span<const std::string> hypothesis_;
  size_t stride_, first_ = 0;
  std::vector<Column> kept_, stretch_;
};

// Appends the pairs from the last to the first.
void trace_back(std::span<const std::string> reference, std::span<const std::string> hypothesis,
                std::vector<WordPair>& pairs) {
  DistanceTable table(reference, hypothesis);
  size_t wanted = reference.size(), heard = hypothesis.size();
  while (wanted > 0 && heard > 0) {
    const auto [before, after] = table.around(heard - 1);
    if (after.rises_at(wanted - 1)) {
      pairs.push_back({reference[--wanted], ""});
    } else if (before.falls_at(wanted - 1)) {
      pairs.push_back({"", hypothesis[--heard]});
    } else {
      pairs.push_back({reference[--wanted], hypothesis[--heard]});
    }
  }
  while (wanted > 0) pairs.push_back({reference[--wanted], ""});
  while (heard > 0) pairs.push_back({"", hypothesis[--heard]});
}

}  // namespace

std::vector<WordPair> align(std::span<const std::string> reference,
                            std::span<const std::string> hypothesis) {
  const size_t same_start = std::ranges::mismatch(reference, hypothesis).in1 - reference.begin();
  auto wanted = reference.subspan(same_start), heard = hypothesis.subspan(same_start);
  std::vector<WordPair> pairs;
  pairs.reserve(std::max(reference.size(), hypothesis.size()));
  while (!wanted.empty() && !heard.empty() && wanted.back() == heard.back()) {
    pairs.push_back({wanted.back(), heard.back()});
    wanted = wanted.first(wanted.size() - 1);
    heard = heard.first(heard.size() - 1);
  }
  trace_back(wanted, heard, pairs);
  for (size_t i = same_start; i-- > 0;) pairs.push_back({reference[i], hypothesis[i]});
  std::ranges::reverse(pairs);
  return pairs;
}

int64_t count_edits(std::span<const char32_t> reference, std::span<const char32_t> hypothesis) {
  const Occurrences occurrences(reference);
  Column column(reference.size());
  for (const char32_t heard : hypothesis) column.advance(occurrences.of(heard));
  int64_t edits = std::ssize(hypothesis);
  for (size_t row = 0; row < reference.size(); ++row)
    edits += int{column.rises_at(row)} - int{column.falls_at(row)};
  return edits;
}

}  // namespace headroom::scoring
