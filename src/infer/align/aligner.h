#pragma once

#include "infer/align/viterbi.h"
#include "infer/jobs/cutting.h"

namespace headroom::infer {

struct Alignment {
  // Each has a `score`. Words that nobody says are in the field `unspoken` of the piece after them,
  // or else of the last.
  std::vector<Passage> pieces;
  bool has_unspoken_text = false, has_unwritten_speech = false;
};

// Finds a transcript's words in a recording, and cuts the two into pieces.
class Aligner {
 public:
  // With more labels for each frame, only memory would grow: the rest are below FrameCosts::kFloor.
  static constexpr int kListedLabels = 8;

  Aligner(const data::Tokenizer& tokenizer, PieceLimits limits);

  // `heard` is the model's own transcript of the `frames`, which last `seconds`.
  Alignment align(const std::string& transcript, const std::vector<Word>& heard,
                  const Frames& frames, double seconds) const;

 private:
  std::vector<int32_t> tokens_of(const std::string& word) const;

  const data::Tokenizer& tokenizer_;
  PieceLimits limits_;
  std::vector<bool> is_separator_;  // The tokens without a letter or a digit.
};

}  // namespace headroom::infer
