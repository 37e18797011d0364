#include "interop/vocabulary.h"

#include <map>

#include "base/error.h"
#include "base/unicode.h"
#include "base/units.h"
#include "data/text/byte_level.h"
#include "data/text/characters.h"
#include "data/text/hugging_face.h"
#include "data/text/sentence_piece.h"
#include "formats/base64.h"
#include "io/names.h"
#include "io/temp_folder.h"

namespace headroom::interop {
namespace {

using nlohmann::json;
using Kind = Vocabulary::Kind;
using Type = Vocabulary::Type;

Vocabulary from_sentence_piece(const std::string& file) {
  data::SentencePieceFile model = data::SentencePieceFile::parse(file);
  return {.kind = static_cast<Kind>(model.kind),
          .pieces = std::move(model.pieces),
          .character_map = std::move(model.character_map),
          .marks_first_word = model.marks_first_word,
          .sentence_piece_file = file};
}

std::string character_map_in(const json& normalizer) {
  if (normalizer.is_null()) return "";
  std::string map = formats::from_base64(normalizer.value("precompiled_charsmap", ""));
  for (const json& step : normalizer.value("normalizers", json::array()))
    map += character_map_in(step);
  return map;
}

// A piece's score is minus the rank of the first merge that makes it.
void read_merges(const json& model, Vocabulary& vocabulary) {
  const json& merges = model.at("merges");
  std::map<std::string, size_t> ranks;
  for (size_t rank = 0; rank < merges.size(); ++rank) {
    std::string joined;
    for (const std::string part : merges[rank]) joined += part;
    std::erase(joined, ' ');
    ranks.emplace(joined, rank);
  }
  for (const auto& entry : model.at("vocab").items()) {
    const size_t id = entry.value();
    if (id >= vocabulary.pieces.size()) continue;
    const size_t rank = ranks.emplace(entry.key(), merges.size()).first->second;
    vocabulary.pieces[id] = {entry.key(), -static_cast<float>(rank)};
  }
}

Vocabulary from_hugging_face(const std::string& file, const data::Tokenizer& tokenizer) {
  const json all = json::parse(file);
  const json& model = all.at("model");
  const json& words = all.at("pre_tokenizer");
  Vocabulary vocabulary{.kind = model.at("type") == "BPE" ? Kind::kBpe : Kind::kUnigram,
                        .pieces = std::vector<Vocabulary::Piece>(tokenizer.size()),
                        .character_map = character_map_in(all.value("normalizer", json())),
                        .marks_first_word = words.value("prepend_scheme", "") != "never" &&
                                            words.value("add_prefix_space", true),
                        .hugging_face_file = file};
  std::vector<Vocabulary::Piece>& pieces = vocabulary.pieces;
  if (vocabulary.kind == Kind::kBpe) {
    read_merges(model, vocabulary);
  } else {
    const json& scored = model.at("vocab");
    for (size_t id = 0; id < std::min(pieces.size(), scored.size()); ++id)
      pieces[id] = {scored[id].at(0), scored[id].at(1)};
  }
  for (Vocabulary::Piece& piece : pieces) {
    if (model.value("byte_fallback", false) && piece.text.size() == 6 &&
        piece.text.starts_with("<0x"))
      piece.type = Type::kByte;
  }
  for (const json& token : all.value("added_tokens", json::array())) {
    if (const size_t id = token.at("id"); id < pieces.size())
      pieces[id] = {token.at("content"), 0,
                    token.value("special", false) ? Type::kControl : Type::kUserDefined};
  }
  pieces.at(tokenizer.unknown_id()).type = Type::kUnknown;
  const auto is_character = [](const auto& piece) { return code_points(piece.text).size() == 1; };
  if (!vocabulary.marks_first_word && std::all_of(pieces.begin(), pieces.end(), is_character)) {
    vocabulary.kind = Kind::kCharacters;
    for (Vocabulary::Piece& piece : pieces) piece.text = data::with_spaces(piece.text);
  }
  return vocabulary;
}

Vocabulary from_characters(const std::string& file, const data::Tokenizer& tokenizer) {
  Vocabulary vocabulary{.kind = Kind::kCharacters, .marks_first_word = false};
  if (tokenizer.unknown_id() == 0)
    vocabulary.pieces.push_back({std::string(data::kUnknownText), 0, Type::kUnknown});
  for (const char32_t character : code_points(json::parse(file).value("characters", "")))
    vocabulary.pieces.push_back({to_utf8(character)});
  return vocabulary;
}

bool has_bytes(const Vocabulary& vocabulary) {
  return std::any_of(vocabulary.pieces.begin(), vocabulary.pieces.end(),
                     [](const auto& piece) { return piece.type == Type::kByte; });
}

// Every way to make a piece of two others, the best piece first.
json merges_of(const Vocabulary& vocabulary, const json& ids) {
  std::multimap<float, const std::string*, std::greater<>> by_score;
  for (const Vocabulary::Piece& piece : vocabulary.pieces) {
    if (piece.type == Type::kNormal) by_score.emplace(piece.score, &piece.text);
  }
  json merges = json::array();
  for (const auto& [score, text] : by_score) {
    for (size_t cut = 1; cut < text->size(); ++cut) {
      const std::string left = text->substr(0, cut), right = text->substr(cut);
      if (ids.contains(left) && ids.contains(right)) merges.push_back(json::array({left, right}));
    }
  }
  return merges;
}

json added_token(size_t id, const std::string& text, bool special) {
  return {{"id", id},        {"content", text},     {"single_word", false}, {"lstrip", false},
          {"rstrip", false}, {"normalized", false}, {"special", special}};
}

json hugging_face_model(const Vocabulary& vocabulary) {
  const std::vector<Vocabulary::Piece>& pieces = vocabulary.pieces;
  const auto unknown = std::find_if(pieces.begin(), pieces.end(),
                                    [](const auto& piece) { return piece.type == Type::kUnknown; });
  if (unknown == pieces.end() || vocabulary.kind == Kind::kWords) {
    refuse(
        "Transformers' Parakeet needs subwords or characters, and a piece for unknown ones. "
        "This tokenizer is not of that kind. Use --format nemo.");
  }
  json model = {{"byte_fallback", has_bytes(vocabulary)}};
  if (vocabulary.kind == Kind::kUnigram) {
    model.update({{"type", "Unigram"}, {"unk_id", unknown - pieces.begin()}});
    for (const Vocabulary::Piece& piece : pieces)
      model["vocab"].push_back(json::array({piece.text, piece.score}));
    return model;
  }
  json ids;
  for (size_t id = 0; id < pieces.size(); ++id)
    ids[pieces[id].text == " " ? std::string(kWordStart) : pieces[id].text] = id;
  model.update({{"type", "BPE"},
                {"unk_token", unknown->text},
                {"fuse_unk", vocabulary.kind != Kind::kCharacters},
                {"merges", merges_of(vocabulary, ids)},
                {"vocab", ids}});
  return model;
}

json new_hugging_face_file(const Vocabulary& vocabulary) {
  json steps = {{{"type", "NFC"}},
                {{"type", "Strip"}, {"strip_left", true}, {"strip_right", true}},
                {{"type", "Replace"}, {"pattern", {{"Regex", " {2,}"}}}, {"content", " "}}};
  if (!vocabulary.character_map.empty()) {
    steps[0] = {{"type", "Precompiled"},
                {"precompiled_charsmap", formats::to_base64(vocabulary.character_map)}};
  }
  const json words = {{"type", "Metaspace"},
                      {"replacement", kWordStart},
                      {"prepend_scheme", vocabulary.marks_first_word ? "always" : "never"},
                      {"split", true}};
  json file = {{"version", "1.0"},
               {"normalizer", {{"type", "Sequence"}, {"normalizers", steps}}},
               {"pre_tokenizer", words},
               {"decoder", words},
               {"model", hugging_face_model(vocabulary)}};
  if (has_bytes(vocabulary))
    file["decoder"] = {{"type", "Sequence"}, {"decoders", {{{"type", "ByteFallback"}}, words}}};
  for (size_t id = 0; id < vocabulary.pieces.size(); ++id) {
    const auto& [text, score, type] = vocabulary.pieces[id];
    if (type == Type::kUnknown || type == Type::kControl || type == Type::kUserDefined)
      file["added_tokens"].push_back(added_token(id, text, type != Type::kUserDefined));
  }
  return file;
}

Vocabulary from_letters(const data::Tokenizer& tokenizer) {
  Vocabulary vocabulary{.kind = Vocabulary::Kind::kCharacters};
  for (int id = 0; id < tokenizer.size(); ++id) {
    const std::string text = tokenizer.piece(id);
    vocabulary.pieces.push_back({text.empty() ? fmt::format("<unused{}>", id) : text, 0,
                                 id == tokenizer.unknown_id() ? Type::kUnknown : Type::kNormal});
  }
  return vocabulary;
}

// The name and the contents of the one file that it is saved in.
std::pair<std::string, std::string> saved_form(const data::Tokenizer& tokenizer) {
  const TempFolder folder;
  tokenizer.save(folder.path());
  const fs::path path = io::list(folder.path()).at(0);
  return {path.filename(), read_file(path, "the tokenizer", kGiB)};
}

std::optional<Vocabulary> described_in_full(const data::Tokenizer& tokenizer) {
  const auto [name, file] = saved_form(tokenizer);
  if (name == data::kSentencePieceFile) return from_sentence_piece(file);
  if (name == data::kHuggingFaceFile) return from_hugging_face(file, tokenizer);
  if (name == data::kCharactersFile) return from_characters(file, tokenizer);
  return std::nullopt;
}

}  // namespace

Vocabulary vocabulary_of(const data::Tokenizer& tokenizer) {
  if (auto vocabulary = described_in_full(tokenizer)) return *std::move(vocabulary);
  refuse(
      "neither wav2vec 2.0's letters nor byte-level BPE can be exported with this model. Train "
      "with another tokenizer.");
}

Vocabulary pieces_of(const data::Tokenizer& tokenizer) {
  if (auto vocabulary = described_in_full(tokenizer)) return *std::move(vocabulary);
  const auto [name, file] = saved_form(tokenizer);
  return name == data::kByteLevelFile ? from_sentence_piece(file) : from_letters(tokenizer);
}

std::string to_sentence_piece(const Vocabulary& vocabulary) {
  if (!vocabulary.sentence_piece_file.empty()) return vocabulary.sentence_piece_file;
  std::string model =
      data::SentencePieceFile{static_cast<data::SentencePieceFile::Kind>(vocabulary.kind),
                              vocabulary.pieces, vocabulary.character_map,
                              vocabulary.marks_first_word}
          .serialize();
  data::parse_sentence_piece(model, "the tokenizer, as a SentencePiece model");
  return model;
}

json to_hugging_face(const Vocabulary& vocabulary, const std::string& blank) {
  json file = vocabulary.hugging_face_file.empty() ? new_hugging_face_file(vocabulary)
                                                   : json::parse(vocabulary.hugging_face_file);
  json added = json::array();
  for (const json& token : file["added_tokens"]) {
    if (token.at("id") < vocabulary.pieces.size()) added.push_back(token);
  }
  added.push_back(added_token(vocabulary.pieces.size(), blank, true));
  file["added_tokens"] = added;
  return file;
}

}  // namespace headroom::interop
