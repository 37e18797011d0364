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

// Returns the piece with each of SentencePiece's word-start marks (U+2581) replaced by a space.
std::string with_spaces(std::string_view piece);

// `path` is for messages.
std::unique_ptr<Tokenizer> parse_sentence_piece(std::string model, const fs::path& path);
// The contents of the .model file. `tokenizer` must be a SentencePiece tokenizer.
const std::string& sentence_piece_model(const Tokenizer& tokenizer);

std::unique_ptr<Tokenizer> train_sentence_piece(const TokenizerConfig& config,
                                                const std::vector<std::string>& sentences);

// Hugging Face tokenizer files embed two parts of a SentencePiece model: its character map and its
// unigram model. The functions for them are thread-safe, and are null if the library rejects the
// data.
using Rewrite = std::function<std::string(std::string_view text)>;
using Segment = std::function<std::vector<std::string>(std::string_view word)>;

// Applies a precompiled character map.
Rewrite character_map(std::string_view precompiled);
// Splits a word into its most likely pieces. A run of characters that no piece covers is returned
// unchanged.
Segment unigram_segmenter(const std::vector<std::pair<std::string, float>>& log_probabilities);

}  // namespace headroom::data
