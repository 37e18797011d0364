#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/text/tokenizer.h"

namespace headroom::data {

inline constexpr const char* kLettersFile = "letters.json";

// The vocabulary of a wav2vec 2.0 model, numbered as Transformers or fairseq numbered its outputs.
// A tokenizer leaves the blank out, so its ids after that place are lower by one.
struct Letters {
  std::vector<std::string> pieces;  // With the blank. Empty for an id that no piece has.
  int blank = 0, unknown = 0;
  std::string word_delimiter = "|";
  bool lower_case = false;  // The pieces are in upper case, but the texts are not.
};

// Refuses letters that make no vocabulary. `path` is for messages.
std::unique_ptr<Tokenizer> letter_tokenizer(Letters letters, const fs::path& path);
std::unique_ptr<Tokenizer> parse_letter_tokenizer(const std::string& contents,
                                                  const fs::path& path);

// Null for a tokenizer of another kind.
const Letters* letters_of(const Tokenizer& tokenizer);

}  // namespace headroom::data
