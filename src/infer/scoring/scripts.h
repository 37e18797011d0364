#pragma once

#include <string>

// Scripts that put no spaces between their words, such as Chinese, Japanese, Thai and Khmer.
namespace headroom::scoring {

bool is_unspaced(char32_t character);
bool is_letter_or_number(char32_t character);
bool is_combining_mark(char32_t character);

// Whether a word ends between these neighbours although no space says so. In such a script each
// character, with its combining marks, counts as a word. `first` begins the word so far.
bool parts_words(char32_t first, char32_t next);

// Whether a space is written between these two words: not if either is of such a script.
bool needs_space(const std::string& left, const std::string& right);

}  // namespace headroom::scoring
