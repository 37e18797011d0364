#include "families/whisper/labels.h"

#include <algorithm>

#include "base/checksum.h"
#include "base/error.h"
#include "base/printable.h"
#include "data/features/front_end.h"

namespace headroom::whisper {

Labels::Labels(const Config& config, const Usage& usage, int vocabulary, std::string language)
    : tokens_(config, vocabulary),
      is_multilingual_(config.multilingual),
      timestamp_share_(usage.timestamps),
      own_language_(usage.language),
      stand_in_(std::move(language)) {}

bool Labels::draws_timestamps(const data::Utterance& utterance) const {
  return utterance.key.derive(checksum("timestamps")).uniform(0) < timestamp_share_;
}

int Labels::language_token(const data::Utterance& utterance) const {
  const std::string& language = utterance.language;
  for (const std::string& each : {language, stand_in_, language.empty() ? own_language_ : ""}) {
    if (const std::optional<int> token = tokens_.of_language(each)) return *token;
  }
  if (language.empty()) return kUnknownLanguage;
  refuse("{}: this model lacks the language `{:.60}`. Give a code such as en.",
         printable(utterance.id), printable(language));
}

std::vector<int32_t> Labels::prompt(const data::Utterance& utterance, bool with_timestamps) const {
  const int last = with_timestamps ? tokens_.first_timestamp : tokens_.no_timestamps;
  if (!is_multilingual_) return {tokens_.start, last};
  return {tokens_.start, language_token(utterance), tokens_.transcribe, last};
}

std::vector<int32_t> Labels::sequence(const data::Utterance& utterance,
                                      bool with_timestamps) const {
  const std::vector<int32_t>& text = utterance.tokens;
  const auto is_timestamp = [&](int32_t id) { return tokens_.is_timestamp(id); };
  std::vector<int32_t> ids = prompt(utterance, with_timestamps);
  if (with_timestamps && !text.empty() && is_timestamp(text.front())) ids.pop_back();
  std::ranges::copy_if(text, std::back_inserter(ids), [&](int32_t id) {
    return id != tokens_.end && (with_timestamps || !is_timestamp(id));
  });
  if (with_timestamps && !text.empty() && std::ranges::none_of(text, is_timestamp)) {
    const int frames = std::max(utterance.frames - data::FrontEndConfig::kTailFrames, 0);
    ids.push_back(std::min(tokens_.first_timestamp + ceil_div(frames, Config::kStride),
                           tokens_.last_timestamp));
  }
  return ids;
}

}  // namespace headroom::whisper
