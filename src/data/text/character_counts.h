#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace headroom::data {

struct CharacterCount {
  char32_t character = 0;
  int64_t count = 0;
};

// How often each character occurs in some transcripts.
class CharacterCounts {
 public:
  // Returns the number of characters in `text`.
  int64_t add(std::string_view text);
  void add(CharacterCount some) {
    (some.character < ascii_.size() ? ascii_[some.character] : others_[some.character]) +=
        some.count;
    total_ += some.count;
  }

  int64_t total() const { return total_; }
  // The commonest first.
  std::vector<CharacterCount> sorted() const;

 private:
  std::array<int64_t, 128> ascii_{};
  std::unordered_map<char32_t, int64_t> others_;
  int64_t total_ = 0;
};

// Formats the first counts as "'é' (U+00E9) x3, ...", and says how many more there are.
std::string describe(const std::vector<CharacterCount>& counts);

}  // namespace headroom::data
