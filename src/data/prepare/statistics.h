#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/text/character_counts.h"
#include "data/text/tokenizer.h"

namespace headroom::data {

// What `headroom stats` says of a corpus. It does not depend on the utterances' order.
struct Statistics {
  // Percentiles are interpolated between the two nearest values, as in NumPy.
  struct Spread {
    double min = 0, mean = 0, p1 = 0, p10 = 0, p25 = 0, p50 = 0, p75 = 0, p90 = 0, p95 = 0, p99 = 0,
           max = 0;
  };
  struct Amount {
    int64_t utterances = 0;
    double seconds = 0;
  };
  struct Bin {
    double from = 0, to = 0;  // Seconds; `to` is not included.
    Amount amount;
  };
  struct Outlier {
    std::string id;
    double seconds = 0;
    int64_t tokens = 0;
  };
  // Utterances that have the same id, audio or transcript as an earlier utterance.
  struct Repeats {
    struct Group {
      int64_t utterances = 0;
      std::vector<std::string> ids;  // The first few.
    };
    int64_t count = 0;
    std::vector<Group> largest;
  };

  Amount total;
  int64_t words = 0, characters = 0, tokens = 0, empty_transcripts = 0;
  Spread duration;
  Spread tokens_per_second;  // Covers only utterances that have a transcript.
  std::vector<Bin> histogram;
  std::map<int, Amount> sample_rates;  // The key is 0 for features whose source states no rate.
  int64_t alphabet = 0;
  std::vector<CharacterCount> rare_characters;  // The rarest first.
  std::vector<CharacterCount> unknown_characters;
  Repeats repeated_ids, repeated_audio, repeated_texts;
  std::vector<Outlier> shortest, longest, slowest, fastest;
};

// Accumulates Statistics. For each utterance it keeps the id and 56 more bytes in memory.
class StatisticsBuilder {
 public:
  struct Observation {
    std::string_view id, text;
    double seconds = 0;  // Positive.
    int sample_rate = 0;
    uint64_t content = 0;  // A checksum of the samples or the features.
  };

  // Without a tokenizer, each character is a token.
  explicit StatisticsBuilder(const Tokenizer* tokenizer) : tokenizer_(tokenizer) {}

  void add(const Observation& utterance);
  Statistics finish();

 private:
  struct Row {
    double seconds;
    uint64_t id_sum, content, text_sum;
    size_t id_start, id_bytes;
    int32_t tokens, sample_rate;

    double pace() const { return tokens / seconds; }
  };
  using Rows = std::span<Row>;

  std::string_view id_of(const Row& row) const;
  template <class Key>
  void sort(Rows rows, Key key) const;
  std::vector<Statistics::Outlier> first_few(Rows rows, bool from_end) const;
  Statistics::Repeats repeats(Rows rows, uint64_t Row::*shared) const;

  const Tokenizer* tokenizer_;
  std::vector<Row> rows_;
  std::string ids_;
  CharacterCounts characters_;
  std::optional<UnknownCharacters> unknown_;
  Statistics statistics_;
};

}  // namespace headroom::data
