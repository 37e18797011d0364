#pragma once

#include <string>
#include <vector>

#include "data/text/sentence_piece_file.h"
#include "data/text/tokenizer.h"
#include "formats/json.h"

namespace headroom::interop {

inline constexpr std::string_view kWordStart = "▁";

// A tokenizer on its way from one file format to another.
struct Vocabulary {
  // All but the last have the same values as data::SentencePieceFile::Kind.
  enum class Kind { kUnigram = 1, kBpe, kWords, kSentencePieceCharacters, kCharacters };
  using Type = data::SentencePieceFile::Type;
  using Piece = data::SentencePieceFile::Piece;

  Kind kind = Kind::kUnigram;
  std::vector<Piece> pieces;  // By id, without the blank.
  std::string character_map;  // SentencePiece's precompiled normalisation.
  bool marks_first_word = true;
  // The contents of the tokenizer's original file, in whichever of these formats it has. An export
  // to the same format writes them back.
  std::string sentence_piece_file, hugging_face_file;
};

// Refuses a tokenizer that its pieces do not describe in full.
Vocabulary vocabulary_of(const data::Tokenizer& tokenizer);
// Takes byte-level BPE and lists of letters too, for a reader that knows how to use them.
Vocabulary pieces_of(const data::Tokenizer& tokenizer);

// The contents of a .model file. Not for kCharacters.
std::string to_sentence_piece(const Vocabulary& vocabulary);
// The contents of a tokenizer.json, with a last token named `blank`.
nlohmann::json to_hugging_face(const Vocabulary& vocabulary, const std::string& blank);

}  // namespace headroom::interop
