#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/text/tokenizer.h"

namespace headroom::data {

inline constexpr const char* kCharactersFile = "characters.json";

// Piece 0 is the unknown one; `alphabet` follows in its order. NeMo's labels have no such piece:
// then unknown characters are dropped, and unknown_id() is -1.
std::unique_ptr<Tokenizer> character_tokenizer(std::vector<char32_t> alphabet,
                                               bool has_unknown = true);

// `path` is for messages.
std::unique_ptr<Tokenizer> parse_character_tokenizer(const std::string& contents,
                                                     const fs::path& path);

}  // namespace headroom::data
