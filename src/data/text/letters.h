#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/text/tokenizer.h"

namespace headroom::data {

inline constexpr const char* kLettersFile = "letters.json";

// A letter vocabulary with a word delimiter, as Transformers and fairseq use for CTC models, in the
// order of the model's outputs there. A Tokenizer leaves the blank out, so its ids after the
// blank's position are lower by one.
struct Letters {
  std::vector<std::string> pieces;  // Includes the blank. An unused id has an empty string.
  int blank = 0, unknown = 0;
  std::string word_delimiter = "|";
  bool lower_case = false;  // The pieces are in upper case, but transcripts are in lower case.
};

// Refuses unless the blank and the unknown piece are two different, valid ids. `path` is for
// messages.
std::unique_ptr<Tokenizer> letter_tokenizer(Letters letters, const fs::path& path);
std::unique_ptr<Tokenizer> parse_letter_tokenizer(const std::string& contents,
                                                  const fs::path& path);

// Null for a tokenizer of another kind.
const Letters* letters_of(const Tokenizer& tokenizer);

}  // namespace headroom::data
