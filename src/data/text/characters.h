#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/text/tokenizer.h"

namespace headroom::data {

inline constexpr const char* kCharactersFile = "characters.json";

// Id 0 is the unknown piece, and `alphabet` follows in order. NeMo's labels have no unknown piece,
// for which `has_unknown` is false: unknown characters are then dropped, and unknown_id() is -1.
std::unique_ptr<Tokenizer> character_tokenizer(std::vector<char32_t> alphabet,
                                               bool has_unknown = true);

// `path` is for messages.
std::unique_ptr<Tokenizer> parse_character_tokenizer(const std::string& contents,
                                                     const fs::path& path);

}  // namespace headroom::data
