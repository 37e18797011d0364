#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/unicode.h"
#include "base/units.h"
#include "data/prepare/tokenizer_training.h"
#include "data/store/corpus.h"
#include "data/text/characters.h"
#include "data/text/sentence_piece.h"
#include "data/text/tokenizer.h"

namespace headroom::data {
namespace {

// SentencePiece needs about 30 bytes of memory for each byte of text, and it skips long lines.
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

// Samples about kTrainingBytes of the transcripts, and adds every character of the alphabet so that
// none is missed.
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

}  // namespace

std::unique_ptr<Tokenizer> train_tokenizer(const TokenizerConfig& config, const Corpus& corpus) {
  if (!config.path.empty()) return load_tokenizer(config.path);
  TextSurvey survey = survey_text(corpus);
  if (survey.bytes == 0) refuse_empty_transcripts();
  if (config.kind == TokenizerConfig::Kind::kCharacter) {
    return character_tokenizer(std::move(survey.alphabet));
  }
  // Each character needs a piece, and two more pieces stand for unknown text and the start of a
  // word.
  const auto needed = std::ssize(survey.alphabet) + (survey.alphabet.front() == ' ' ? 1 : 2);
  if (config.vocabulary < needed) {
    refuse("tokenizer.vocabulary is {}, but the transcripts' characters alone need {}. Raise it.",
           config.vocabulary, needed);
  }
  return train_sentence_piece(config, sample_sentences(corpus, survey));
}

std::unique_ptr<Tokenizer> train_byte_tokenizer(const TokenizerConfig& config, const Corpus& corpus,
                                                const std::vector<ControlToken>& controls) {
  if (!config.path.empty()) return load_tokenizer(config.path);
  if (config.kind == TokenizerConfig::Kind::kCharacter)
    return ByteBpe::learn({}, ByteBpe::kBytes, controls);
  return ByteBpe::learn(sample_sentences(corpus, survey_text(corpus)), config.vocabulary, controls);
}

std::unique_ptr<Tokenizer> extend_tokenizer(const Tokenizer& tokenizer, const Corpus& corpus) {
  std::vector<char32_t> lacking;
  for (const CharacterCount& each : tally_unknown(tokenizer, corpus).unknown)
    lacking.push_back(each.character);
  return tokenizer.extended(lacking);
}

UnknownTally tally_unknown(const Tokenizer& tokenizer, const Corpus& corpus, Portion portion) {
  UnknownCharacters unknown(tokenizer);
  corpus.for_each_text([&](int64_t, std::string_view text) { unknown.add(text); }, portion);
  return {unknown.sorted(), unknown.seen()};
}

void report_unknown_characters(const UnknownTally& tally, int64_t transcripts, Use use) {
  CharacterCounts unknown;
  for (const CharacterCount& each : tally.unknown) unknown.add(each);
  if (unknown.total() == 0) return;
  const double share = static_cast<double>(unknown.total()) / static_cast<double>(tally.characters);
  const std::string finding =
      fmt::format("the tokenizer lacks {:.3g}% of the characters in {} transcripts: {}",
                  100 * share, transcripts, describe(unknown.sorted()));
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
