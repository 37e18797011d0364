#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

// Levenshtein's distance and alignment, for transcripts of any length.
namespace headroom::scoring {

// A word of the reference and the one that was heard for it. `wanted` is empty in an insertion, and
// `heard` in a deletion.
struct WordPair {
  std::string wanted, heard;

  auto operator<=>(const WordPair&) const = default;
};

// One with the fewest errors. Among those it is the one that jiwer takes, so that the kinds of
// error can be compared with published ones. Two texts of 100,000 words need about 20 MB.
std::vector<WordPair> align(std::span<const std::string> reference,
                            std::span<const std::string> hypothesis);

// The fewest substitutions, deletions and insertions. Memory grows only with the lengths.
int64_t count_edits(std::span<const char32_t> reference, std::span<const char32_t> hypothesis);

}  // namespace headroom::scoring
