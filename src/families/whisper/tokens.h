#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/text/byte_bpe.h"
#include "families/whisper/config.h"

namespace headroom::whisper {

inline constexpr int kLanguageCount = 100;  // Models before large-v3 have one fewer.

inline constexpr int kTimestampsInSecond = 50;
inline constexpr const char* kEndToken = "<|endoftext|>";
inline constexpr const char* kStartToken = "<|startoftranscript|>";
inline constexpr const char* kTranslateToken = "<|translate|>";
inline constexpr const char* kTranscribeToken = "<|transcribe|>";
inline constexpr const char* kNoTimestampsToken = "<|notimestamps|>";

// The control tokens in the order of their ids, without any added tokens.
std::vector<data::ControlToken> control_tokens(const Config& config);

// The ids of the control tokens, which come after the pieces of text.
struct Tokens {
  Tokens(const Config& config, int vocabulary);

  // Takes a code such as en, en-US or eng, or an English name.
  std::optional<int> of_language(std::string_view language) const;
  std::string language_of(int id) const;
  bool is_timestamp(int id) const { return id >= first_timestamp && id <= last_timestamp; }

  int last_timestamp, first_timestamp, no_timestamps, previous, transcribe, translate;
  int first_language, start, end;
};

}  // namespace headroom::whisper
