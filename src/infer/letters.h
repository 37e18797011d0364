#pragma once

#include <string>
#include <vector>

#include "data/text/tokenizer.h"
#include "nn/search_output.h"

namespace headroom::infer {

// A character of a transcript, other than a space. Times are in seconds. Windows are compared
// letter by letter, since they may cut the same word into other tokens, and some scripts have no
// spaces.
struct Letter {
  char32_t character;
  bool starts_word;
  double start, end;
  // Its label's, if it is that label's first letter. Labels without letters count to the next one.
  double probability = 1;
};

// A word with its times. In a script without spaces, it is one character with its combining marks
// and the punctuation beside it.
struct Word {
  std::string text;
  double start, end;
  bool follows_space = true;
  double confidence = 1;  // The product of its labels' probabilities.
};

// The text of `labels`, where frame 0 starts at `offset`.
std::vector<Letter> letters_of(const data::Tokenizer& tokenizer,
                               std::span<const nn::TimedLabel> labels, double offset,
                               double frame_seconds);

// Appends the letters to `words`, so that the words' times never run backwards or overlap.
void append_letters(std::span<const Letter> letters, std::vector<Word>& words);

std::string text_of(std::span<const Word> words);

}  // namespace headroom::infer
