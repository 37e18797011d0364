#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

// Levenshtein's distance and alignment, for transcripts of any length.
namespace headroom::scoring {

// A word of the reference and the word of the hypothesis that is aligned with it. `wanted` is empty
// in an insertion, and `heard` in a deletion.
struct WordPair {
  std::string wanted, heard;

  auto operator<=>(const WordPair&) const = default;
};

// Returns an alignment with the fewest errors. Ties are broken as in jiwer, so that the counts of
// each kind of error can be compared with published ones. Two texts of 100,000 words need about 20
// MB.
std::vector<WordPair> align(std::span<const std::string> reference,
                            std::span<const std::string> hypothesis);

// Returns the fewest substitutions, deletions and insertions. Memory is linear in the lengths.
int64_t count_edits(std::span<const char32_t> reference, std::span<const char32_t> hypothesis);

}  // namespace headroom::scoring
