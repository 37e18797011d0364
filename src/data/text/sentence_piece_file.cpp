#include "data/text/sentence_piece_file.h"

#include <sentence_piece.pb-c.h>

#include "base/error.h"
#include "formats/protobuf/message.h"

namespace headroom::data {

SentencePieceFile SentencePieceFile::parse(std::string_view bytes) {
  const auto model =
      protobuf::unpack<SentencePiece__Model>(sentence_piece__model__descriptor, bytes);
  if (!model) refuse("the SentencePiece model is damaged. Restore it from its source.");
  SentencePieceFile file;
  for (const SentencePiece__Piece* piece : std::span(model->pieces, model->n_pieces)) {
    file.pieces.push_back(
        {protobuf::to_string(piece->text), piece->score, static_cast<Type>(piece->type)});
  }
  if (model->trainer != nullptr) file.kind = static_cast<Kind>(model->trainer->kind);
  if (const SentencePiece__Normalizer* normalizer = model->normalizer) {
    file.character_map = protobuf::to_string(normalizer->character_map);
    file.marks_first_word = normalizer->marks_first_word != 0;
    file.rewrites_spaces = normalizer->escapes_spaces != 0;
  }
  return file;
}

std::string SentencePieceFile::serialize() const {
  SentencePiece__Trainer trainer = SENTENCE_PIECE__TRAINER__INIT;
  trainer.has_kind = trainer.has_byte_fallback = trainer.has_unknown_id = true;
  trainer.kind = static_cast<int32_t>(kind);
  for (int32_t id = 0; id < std::ssize(pieces); ++id) {
    if (pieces[id].type == Type::kUnknown) trainer.unknown_id = id;
    if (pieces[id].type == Type::kByte) trainer.byte_fallback = true;
  }

  SentencePiece__Normalizer normalizer = SENTENCE_PIECE__NORMALIZER__INIT;
  normalizer.has_character_map = !character_map.empty();
  normalizer.character_map = protobuf::borrow(character_map);
  normalizer.has_marks_first_word = true;
  normalizer.marks_first_word = marks_first_word;
  normalizer.has_squeezes_spaces = normalizer.has_escapes_spaces = true;
  normalizer.squeezes_spaces = normalizer.escapes_spaces = rewrites_spaces;

  SentencePiece__Model model = SENTENCE_PIECE__MODEL__INIT;
  model.trainer = &trainer;
  model.normalizer = &normalizer;
  return with_more_pieces("", pieces) + protobuf::pack(model.base);
}

// Protobuf reads two messages in a row as one, with their lists joined.
std::string with_more_pieces(std::string file, std::span<const SentencePieceFile::Piece> pieces) {
  for (const auto& [text, score, type] : pieces) {
    SentencePiece__Piece piece = SENTENCE_PIECE__PIECE__INIT;
    piece.has_text = piece.has_score = piece.has_type = true;
    piece.text = protobuf::borrow(text);
    piece.score = score;
    piece.type = static_cast<int32_t>(type);

    SentencePiece__Piece* list = &piece;
    SentencePiece__Model model = SENTENCE_PIECE__MODEL__INIT;
    model.n_pieces = 1;
    model.pieces = &list;
    file += protobuf::pack(model.base);
  }
  return file;
}

}  // namespace headroom::data
