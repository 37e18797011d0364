#pragma once

#include <span>
#include <string>
#include <unordered_map>

#include "infer/guide/tree_builder.h"
#include "io/files.h"

namespace headroom::infer {

// A back-off n-gram model of words, from an ARPA file. The search reads it on the device, which no
// library's data structure allows.
struct NgramModel {
  static constexpr int64_t kMostNgrams = 1'000'000'000;

  // The file may be gzipped.
  explicit NgramModel(const fs::path& arpa);

  // The log-probability of each word of a sentence, and then of its end.
  std::vector<float> scores(std::span<const std::string> sentence) const;
  float unigram(int32_t word) const;

  std::unordered_map<std::string, int32_t> words;  // With <s>, </s> and <unk>.
  TreeBuilder<kernels::Ngram> ngrams;
  int32_t first_context = kernels::kRoot, end_word = -1, unknown_word = -1;
};

}  // namespace headroom::infer
