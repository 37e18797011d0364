#include "data/text/tokenizer.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/unicode.h"
#include "base/units.h"
#include "data/text/byte_level.h"
#include "data/text/characters.h"
#include "data/text/hugging_face.h"
#include "data/text/letters.h"
#include "data/text/sentence_piece.h"
#include "io/git_lfs.h"
#include "io/names.h"

namespace headroom::data {
namespace {

fs::path find_tokenizer(const fs::path& folder) {
  for (const char* name :
       {kCharactersFile, kLettersFile, kHuggingFaceFile, kSentencePieceFile, kByteLevelFile}) {
    if (io::exists(folder / name)) return folder / name;
  }
  refuse("{}: this folder has no {}, {} or {}. Give the tokenizer's own file.", folder.string(),
         kHuggingFaceFile, kSentencePieceFile, kCharactersFile);
}

// A tokenizer's normaliser may also drop a character, such as Persian's zero-width non-joiner.
bool lacks(const Tokenizer& tokenizer, char32_t character) {
  const std::vector<int32_t> tokens = tokenizer.encode(to_utf8(character));
  return std::find(tokens.begin(), tokens.end(), tokenizer.unknown_id()) != tokens.end() ||
         (character != ' ' && tokenizer.decode(tokens).empty());
}

}  // namespace

std::string Tokenizer::in_own_form(std::string_view text) const {
  const auto is_known = [&](const std::string& part) {
    return std::ranges::count(split(part), unknown_id()) == 0;
  };
  std::call_once(forms_are_known_, [&] {
    for (int32_t id = 0; id < size(); ++id) {
      for (const char32_t character : code_points(piece(id))) {
        const std::string own = to_utf8(character);
        const std::string usual = to_nfc(own);
        if (usual != own && !is_known(usual)) own_forms_[usual] = own;
      }
    }
  });
  std::string composed(text);
  for (const auto& [usual, own] : own_forms_) {
    for (size_t at = 0; (at = composed.find(usual, at)) != std::string::npos; at += own.size())
      composed.replace(at, usual.size(), own);
  }
  std::string respelt;
  for (const char32_t character : code_points(composed)) {
    const std::string whole = to_utf8(character), parts = to_nfd(whole);
    respelt += parts != whole && !is_known(whole) && is_known(parts) ? parts : whole;
  }
  return respelt;
}

std::vector<int32_t> Tokenizer::encode(std::string_view text) const {
  std::vector<int32_t> tokens = split(text);
  const auto unknown = std::ranges::count(tokens, unknown_id());
  if (unknown == 0) return tokens;
  std::vector<int32_t> respelt = split(in_own_form(text));
  // Prefer the respelt text on a tie: one unknown piece may stand for a run of characters, so it
  // may still have lost fewer of them.
  if (std::ranges::count(respelt, unknown_id()) <= unknown) tokens = std::move(respelt);
  std::erase(tokens, -1);
  return tokens;
}

std::string Tokenizer::decode(std::span<const int32_t> tokens) const {
  std::string text;
  for (const int32_t token : tokens) {
    if (token >= 0 && token < size()) text += piece(token);
  }
  return normalize_text(text);
}

bool same_pieces(const Tokenizer& one, const Tokenizer& other) {
  if (one.size() != other.size()) return false;
  for (int32_t id = 0; id < one.size(); ++id) {
    if (one.piece(id) != other.piece(id)) return false;
  }
  return true;
}

void TokenizerConfig::declare(Schema& schema) {
  schema.add_choice("tokenizer.kind", kind, {"character", "unigram", "bpe"},
                    "The tokenizer to learn from the training transcripts");
  schema.add("tokenizer.vocabulary", vocabulary, {2, 1e6},
             "Most pieces of a unigram or BPE tokenizer");
  schema.add("tokenizer.path", path, "A SentencePiece model or tokenizer.json to use instead");
  schema.add_choice("tokenizer.change", change, {"auto", "keep", "extend", "replace"},
                    "To the vocabulary of model.init; auto replaces it if tokenizer.path is set");
}

std::unique_ptr<Tokenizer> load_tokenizer(const fs::path& file_or_folder) {
  const fs::path path =
      io::is_folder(file_or_folder) ? find_tokenizer(file_or_folder) : file_or_folder;
  std::string contents = read_file(path, "the tokenizer", 256 * kMiB);
  if (io::is_lfs_pointer(contents)) refuse("{} {}", path.string(), io::kLfsAdvice);
  if (path.extension() != ".json" && !contents.starts_with('{')) {
    auto pieces = parse_sentence_piece(std::move(contents), path);
    return path.filename() == kByteLevelFile ? byte_level_tokenizer(std::move(pieces))
                                             : std::move(pieces);
  }
  if (path.filename() == kLettersFile) return parse_letter_tokenizer(contents, path);
  if (contents.find("\"model\"") == std::string::npos &&
      contents.find("\"characters\"") != std::string::npos) {
    return parse_character_tokenizer(contents, path);
  }
  return parse_hugging_face_tokenizer(std::move(contents), path);
}

void UnknownCharacters::add(std::string_view text) {
  std::vector<char32_t> suspects = code_points(text);
  seen_ += std::ssize(suspects);
  std::erase_if(suspects, [&](char32_t character) {
    const auto [entry, is_new] = is_lacked_alone_.try_emplace(character);
    if (is_new) entry->second = lacks(tokenizer_, character);
    return !entry->second;
  });
  if (suspects.empty()) return;
  // A character that has no piece of its own may still be a part of longer ones.
  std::multiset<char32_t> kept;
  for (const char32_t character : code_points(tokenizer_.decode(tokenizer_.encode(text))))
    kept.insert(character);
  for (const char32_t character : suspects) {
    if (kept.extract(character).empty()) counts_.add(to_utf8(character));
  }
}

}  // namespace headroom::data
