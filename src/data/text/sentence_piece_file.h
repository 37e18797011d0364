#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace headroom::data {

// What headroom needs of a SentencePiece .model file. The enumerators have that library's numbers.
struct SentencePieceFile {
  enum class Kind { kUnigram = 1, kBpe, kWords, kCharacters };
  enum class Type { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };
  struct Piece {
    std::string text;
    float score = 0;  // A log-probability. In BPE, a piece with a higher score is merged earlier.
    Type type = Type::kNormal;
  };

  Kind kind = Kind::kUnigram;
  std::vector<Piece> pieces;  // By id.
  std::string character_map;  // The precompiled normalisation.
  bool marks_first_word = true;
  bool rewrites_spaces = true;  // Each run of spaces becomes one word-start mark.

  // Refuses bytes that are not such a file.
  static SentencePieceFile parse(std::string_view bytes);
  std::string serialize() const;
};

// The contents of a .model file with more pieces at its end, and all else as it was.
std::string with_more_pieces(std::string file, std::span<const SentencePieceFile::Piece> pieces);

}  // namespace headroom::data
