#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "data/text/tokenizer.h"

// Everything that uses the SentencePiece library.
namespace headroom::data {

inline constexpr const char* kSentencePieceFile = "tokenizer.model";

// Its marks for the start of a word become spaces.
std::string with_spaces(std::string_view piece);

// `path` is for messages.
std::unique_ptr<Tokenizer> parse_sentence_piece(std::string model, const fs::path& path);
// The file's contents, of a tokenizer that came from there.
const std::string& sentence_piece_model(const Tokenizer& tokenizer);

std::unique_ptr<Tokenizer> train_sentence_piece(const TokenizerConfig& config,
                                                const std::vector<std::string>& sentences);

// Hugging Face files embed these two parts of a SentencePiece model. Both are thread-safe, and
// empty if the library does not accept the data.
using Rewrite = std::function<std::string(std::string_view text)>;
using Segment = std::function<std::vector<std::string>(std::string_view word)>;

// Applies a precompiled character map.
Rewrite character_map(std::string_view precompiled);
// Gives the likeliest pieces. A run of characters that is in none comes back as it is.
Segment unigram_segmenter(const std::vector<std::pair<std::string, float>>& log_probabilities);

}  // namespace headroom::data
