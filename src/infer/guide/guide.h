#pragma once

#include <optional>

#include "data/text/tokenizer.h"
#include "device/device.h"
#include "infer/guide/ngram_model.h"

namespace headroom::infer {

// The keys that bring a domain's text into a search.
struct GuideConfig {
  fs::path arpa;
  double weight = 0.5, word_bonus = 1, unknown_penalty = 4;
  fs::path hot_words;
  double hot_word_bonus = 0.7;

  void declare(Schema& schema);
  explicit operator bool() const { return !arpa.empty() || !hot_words.empty(); }
};

// The tables of a kernels::SearchGuide, in host memory. Words are matched without regard to case
// and punctuation.
class GuideTables {
 public:
  GuideTables(const GuideConfig& config, const data::Tokenizer& tokenizer);

  kernels::SearchGuide guide() const;

 private:
  void spell_words(const std::vector<std::string>& hot_words);
  void add_hot_words(const std::vector<std::string>& hot_words);

  GuideConfig config_;
  std::optional<NgramModel> model_;
  TreeBuilder<kernels::Spelling> spellings_;
  TreeBuilder<kernels::HotPrefix> hot_words_;
  std::vector<int32_t> piece_starts_ = {0};
  std::vector<unsigned char> piece_bytes_;

  friend class DeviceGuide;
};

// A guide for a device. A CPU reads the tables themselves, and any other device gets a copy.
class DeviceGuide {
 public:
  explicit DeviceGuide(GuideTables tables);

  // It stays at one address, and is ready for a search after move_to().
  const kernels::SearchGuide& guide() const { return guide_; }
  int64_t bytes() const { return bytes_; }
  // Identifies the tables.
  uint64_t fingerprint() const { return fingerprint_; }

  void move_to(Device& device);

 private:
  // Calls `visit(pointer, bytes)` for each table of the guide that is not empty.
  template <class Visit>
  void for_each_table(const Visit& visit);

  std::unique_ptr<GuideTables> tables_;
  kernels::SearchGuide guide_;
  int64_t bytes_ = 0;
  uint64_t fingerprint_ = 0;
  std::vector<Memory> memory_;
};

}  // namespace headroom::infer
