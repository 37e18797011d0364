#pragma once

#include <string>
#include <vector>

#include "data/store/utterance.h"
#include "families/whisper/tokens.h"

namespace headroom::whisper {

// Turns utterances into the sequences that the decoder reads.
class Labels {
 public:
  static constexpr int kLanguagePlace = 1;
  static constexpr int kUnknownLanguage = -1;

  // `language` is for the utterances that have none, or one that the model lacks.
  Labels(const Config& config, const Usage& usage, int vocabulary, std::string language = "");

  const Tokens& tokens() const { return tokens_; }
  int prompt_length() const { return is_multilingual_ ? 4 : 2; }
  // The most tokens that a sequence has beyond its transcript's.
  int most_added() const { return prompt_length() + (timestamp_share_ > 0 ? 1 : 0); }
  // A model that has learned only with timestamps must also decode with them.
  bool decodes_with_timestamps() const { return timestamp_share_ == 1; }
  bool draws_timestamps(const data::Utterance& utterance) const;

  // The start token, the language, the task, and <|notimestamps|> or else the time 0.
  std::vector<int32_t> prompt(const data::Utterance& utterance, bool with_timestamps) const;
  // The prompt and the transcript. Timestamps that the transcript has are kept or dropped. If it
  // has none and they are wanted, it becomes one segment that lasts as long as the audio.
  std::vector<int32_t> sequence(const data::Utterance& utterance, bool with_timestamps) const;

 private:
  int language_token(const data::Utterance& utterance) const;

  Tokens tokens_;
  bool is_multilingual_;
  double timestamp_share_;
  std::string own_language_, stand_in_;
};

}  // namespace headroom::whisper
