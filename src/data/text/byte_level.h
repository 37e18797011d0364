#pragma once

#include "data/text/tokenizer.h"

// icefall's byte-level BPE: SentencePiece, on a text whose bytes each became a printable character.
namespace headroom::data {

inline constexpr const char* kByteLevelFile = "bbpe.model";

// Whether its pieces look like those of such a text. No file says so.
bool has_byte_level_pieces(const Tokenizer& tokenizer);

// `pieces` is a SentencePiece tokenizer.
std::unique_ptr<Tokenizer> byte_level_tokenizer(std::unique_ptr<Tokenizer> pieces);

}  // namespace headroom::data
