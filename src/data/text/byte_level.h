#pragma once

#include "data/text/tokenizer.h"

// icefall's byte-level BPE: each UTF-8 byte of the text is mapped to a printable character, and
// SentencePiece runs on the result.
namespace headroom::data {

inline constexpr const char* kByteLevelFile = "bbpe.model";

// Guesses from the pieces whether a tokenizer is byte-level, which the model file does not record.
bool has_byte_level_pieces(const Tokenizer& tokenizer);

// `pieces` is a SentencePiece tokenizer.
std::unique_ptr<Tokenizer> byte_level_tokenizer(std::unique_ptr<Tokenizer> pieces);

}  // namespace headroom::data
