#include "data/tokenizer.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/io/names.h"
#include "base/log.h"
#include "base/units.h"
#include "data/corpus.h"
#include "data/git_lfs.h"
#include "data/tokenizers/byte_level.h"
#include "data/tokenizers/characters.h"
#include "data/tokenizers/hugging_face.h"
#include "data/tokenizers/letters.h"
#include "data/tokenizers/sentence_piece.h"
#include "data/unicode.h"

namespace headroom::data {
namespace {

// SentencePiece needs some 30 bytes of memory for each byte of text, and passes over long lines.
constexpr int64_t kTrainingBytes = 8 * kMiB;
constexpr size_t kSentenceCharacters = 1000;

constexpr double kCommonShare = 0.05;

[[noreturn]] void refuse_empty_transcripts() {
  refuse("every transcript is empty. Check that the data has them: in a manifest, under `text`.");
}

CharacterCounts characters_of(const Corpus& corpus) {
  CharacterCounts counts;
  corpus.for_each_text([&](int64_t, std::string_view text) { counts.add(text); });
  return counts;
}

UnknownCharacters unknown_in(const Corpus& corpus, const Tokenizer& tokenizer) {
  UnknownCharacters unknown(tokenizer);
  corpus.for_each_text([&](int64_t, std::string_view text) { unknown.add(text); });
  return unknown;
}

struct TextSurvey {
  std::vector<char32_t> alphabet;  // Ascending.
  int64_t bytes = 0;
};

TextSurvey survey_text(const Corpus& corpus) {
  TextSurvey survey;
  for (const auto& [character, count] : characters_of(corpus).sorted()) {
    survey.alphabet.push_back(character);
    survey.bytes += count * std::ssize(to_utf8(character));
  }
  std::sort(survey.alphabet.begin(), survey.alphabet.end());
  return survey;
}

// About kTrainingBytes of the transcripts, and every character that any of them has.
std::vector<std::string> sample_sentences(const Corpus& corpus, const TextSurvey& survey) {
  std::vector<std::string> sentences;
  const double share = static_cast<double>(kTrainingBytes) / static_cast<double>(survey.bytes);
  corpus.for_each_text([&](int64_t index, std::string_view text) {
    if (RandomKey{}.derive(index).uniform(0) >= share) return;
    size_t characters = 0;
    for (const char32_t character : code_points(text)) {
      if (characters++ % kSentenceCharacters == 0) sentences.emplace_back();
      sentences.back() += to_utf8(character);
    }
  });
  for (const char32_t character : survey.alphabet) sentences.push_back(to_utf8(character));
  return sentences;
}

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
  // One unknown piece may stand for a run of characters, so a tie can still be a gain.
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
  if (is_lfs_pointer(contents)) refuse("{} {}", path.string(), kLfsAdvice);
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

std::unique_ptr<Tokenizer> train_tokenizer(const TokenizerConfig& config, const Corpus& corpus) {
  if (!config.path.empty()) return load_tokenizer(config.path);
  TextSurvey survey = survey_text(corpus);
  if (survey.bytes == 0) refuse_empty_transcripts();
  if (config.kind == TokenizerConfig::Kind::kCharacter) {
    return character_tokenizer(std::move(survey.alphabet));
  }
  // Each character is a piece; so are the unknown one and the start of a word.
  const auto needed = std::ssize(survey.alphabet) + (survey.alphabet.front() == ' ' ? 1 : 2);
  if (config.vocabulary < needed) {
    refuse("tokenizer.vocabulary is {}, but the transcripts' characters alone need {}. Raise it.",
           config.vocabulary, needed);
  }
  return train_sentence_piece(config, sample_sentences(corpus, survey));
}

std::unique_ptr<Tokenizer> extend_tokenizer(const Tokenizer& tokenizer, const Corpus& corpus) {
  std::vector<char32_t> lacking;
  for (const CharacterCount& each : unknown_in(corpus, tokenizer).sorted())
    lacking.push_back(each.character);
  return tokenizer.extended(lacking);
}

void UnknownCharacters::add(std::string_view text) {
  std::vector<char32_t> suspects = code_points(text);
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

void report_unknown_characters(const Tokenizer& tokenizer, const Corpus& corpus, Use use) {
  const UnknownCharacters found = unknown_in(corpus, tokenizer);
  if (found.total() == 0) return;
  const std::vector<CharacterCount> unknown = found.sorted();
  const double share =
      static_cast<double>(found.total()) / static_cast<double>(characters_of(corpus).total());
  const std::string finding =
      fmt::format("the tokenizer lacks {:.3g}% of the characters in {} transcripts: {}",
                  100 * share, corpus.size(), describe(unknown));
  if (use == Use::kTraining && share > kCommonShare) {
    refuse(
        "{}. Write the transcripts in the tokenizer's case and alphabet, or use another one; "
        "with model.init, by tokenizer.change=extend or replace.",
        finding);
  }
  log::warn("{}. {}", finding,
            use == Use::kTraining ? "They become its unknown piece, or its normaliser drops them."
                                  : "They raise the loss and the raw error rates, and the "
                                    "normalised ones unless score.normalize folds or drops them.");
}

void require_transcripts(const Corpus& corpus) {
  for (int64_t index = 0; index < corpus.size(); ++index) {
    if (!corpus.text(index).empty()) return;
  }
  refuse_empty_transcripts();
}

}  // namespace headroom::data
