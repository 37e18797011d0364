#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace headroom::decode {

// As the word error rate counts them.
std::vector<std::string> words_of(std::string_view text);

// Edit distances, summed over utterances. Words are split at spaces; characters are Unicode code
// points, spaces included. Case and punctuation count.
struct ErrorCounts {
  int64_t word_errors = 0, words = 0;
  int64_t character_errors = 0, characters = 0;

  static ErrorCounts of(std::string_view reference, std::string_view hypothesis);
  ErrorCounts& operator+=(const ErrorCounts& other);

  // Fractions. With an empty reference they count the errors themselves.
  double wer() const;
  double cer() const;
};

}  // namespace headroom::decode
