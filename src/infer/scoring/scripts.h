#pragma once

#include <string>

// Whether the character is a letter of a script that puts no spaces between words, such as Chinese,
// Japanese, Thai or Khmer.
namespace headroom::scoring {

bool is_unspaced(char32_t character);
bool is_letter_or_number(char32_t character);
bool is_combining_mark(char32_t character);

// Whether `next` starts a new word although no space precedes it. `first` is the first character of
// the current word. In a script without spaces, each character with its combining marks counts as a
// word.
bool parts_words(char32_t first, char32_t next);

// Whether a space is written between these two words. It is not if either is in a script without
// spaces.
bool needs_space(const std::string& left, const std::string& right);

}  // namespace headroom::scoring
