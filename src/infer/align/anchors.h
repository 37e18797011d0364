#pragma once

#include "infer/align/viterbi.h"

namespace headroom::infer {

// Divides a recording and its transcript into stretches that can be aligned one by one, in bounded
// memory. The cuts lie where the words that the model has `heard` agree with those that are
// `written`, so a fault between two cuts cannot spread. `tokens` are those of the written words.
std::vector<Stretch> divide_at_anchors(const std::vector<Word>& written,
                                       const std::vector<std::vector<int32_t>>& tokens,
                                       const std::vector<Word>& heard, const Frames& frames);

}  // namespace headroom::infer
