#include "families/whisper/config.h"

#include "base/error.h"
#include "base/printable.h"
#include "families/whisper/tokens.h"
#include "nn/keys.h"

namespace headroom::whisper {
namespace {

constexpr Range kTokenId = {0, 262144};

}  // namespace

void Config::declare(Schema& schema) {
  const std::string key = "model.whisper.";
  schema.add(key + "decoder_blocks", decoder_blocks, {1, 256}, "The decoder's blocks");
  schema.add(key + "decoder_heads", decoder_heads, {1, 64}, "The decoder's attention heads");
  schema.add(key + "decoder_feed_forward", decoder_feed_forward, nn::kWidth,
             "Hidden width of the decoder's feed-forward parts");
  schema.add(key + "encoder_positions", encoder_positions, {1, 30000},
             "The encoder's frames: half of features.padded_frames");
  schema.add(key + "decoder_positions", decoder_positions, {8, 8192},
             "The most tokens of a transcript, with its prompt");
  schema.add(key + "multilingual", multilingual, "Whether the prompt has a language and a task");
  schema.add(key + "languages", languages, {1, kLanguageCount},
             "How many of Whisper's languages have a token; the first is English");
  schema.add(key + "timestamp_tokens", timestamp_tokens, {0, 262144},
             "Tokens for the times from 0, one for each frame of the encoder");
  schema.add(key + "added_tokens", added_tokens, kTokenId, "Tokens after the timestamps");
}

void Config::validate(int width) const {
  if (width % decoder_heads == 0) return;
  refuse("model.whisper.decoder_heads is {}. Make it divide model.encoder.width ({}).",
         decoder_heads, width);
}

void Usage::declare(Schema& schema) {
  const std::string key = "model.whisper.";
  schema.add(key + "language", language,
             "The model's own language, for audio that has neither a `lang` nor data.lang");
  schema.add(key + "timestamps", timestamps, {0, 1},
             "The share of utterances that are learned with timestamps");
  schema.add(key + "suppressed", suppressed, kTokenId, "Tokens that decoding never gives");
  schema.add(key + "suppressed_first", suppressed_first, kTokenId,
             "Tokens that no transcript begins with");
  schema.add(
      key + "alignment_heads", alignment_heads, {0, 16384},
      "The heads that time the words, counted through all blocks; by default the upper half");
}

void Usage::validate(const Config& config, int vocabulary) const {
  const auto require_below = [](const char* key, const std::vector<int>& values, int end) {
    for (const int value : values) {
      if (value >= end)
        refuse("model.whisper.{} has {}, and the model has only {}. Remove it.", key, value, end);
    }
  };
  require_below("alignment_heads", alignment_heads, config.decoder_blocks * config.decoder_heads);
  if (!language.empty() && Tokens(config, 0).of_language(language) == std::nullopt) {
    refuse("model.whisper.language is `{:.60}`, which this model lacks. Give a code such as en.",
           printable(language));
  }
  if (timestamps > 0 && config.timestamp_tokens == 0)
    refuse("this model has no tokens for timestamps. Set model.whisper.timestamps=0.");
  if (vocabulary == 0) return;
  if (Tokens(config, vocabulary).end < 1) {
    refuse("model.vocabulary is {}, too few for Whisper's {} control tokens. Leave it out.",
           vocabulary, control_tokens(config).size());
  }
  require_below("suppressed", suppressed, vocabulary);
  require_below("suppressed_first", suppressed_first, vocabulary);
}

}  // namespace headroom::whisper
