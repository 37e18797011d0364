#pragma once

#include <algorithm>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace headroom {

std::string_view trim(std::string_view text);
std::string ascii_lower(std::string_view text);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

// Whether the pattern, with the shell's wildcards, is this dotted name or a part that it begins
// with.
bool names_or_contains(const std::string& pattern, const std::string& name);

// The candidate with the fewest edits from `text`. `candidates` is not empty.
std::string nearest(std::string_view text, const std::vector<std::string>& candidates);

// The fewest insertions, deletions and substitutions that turn one sequence into the other.
template <class Sequence>
size_t edit_distance(const Sequence& from, const Sequence& to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const auto& item : from) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < to.size(); ++j) {
      const size_t best = std::min({diagonal + (item != to[j]), row[j] + 1, row[j + 1] + 1});
      diagonal = std::exchange(row[j + 1], best);
    }
  }
  return row.back();
}

}  // namespace headroom
