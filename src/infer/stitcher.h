#pragma once

#include <vector>

#include "infer/letters.h"

namespace headroom::infer {

// Joins the transcripts of a recording's overlapping windows. Two windows seldom give a word the
// same time, so a cut at a fixed instant would double or lose words. It cuts where both agree
// instead, on a letter or on a pause, as near to the middle of the overlap as it can.
class Stitcher {
 public:
  // Adds the next window, which lasts from `start` to `end`.
  void add(std::vector<Letter> letters, double start, double end);
  // Returns the recording's words. The next window that is added begins a new recording.
  std::vector<Word> finish();

 private:
  std::vector<Word> words_;
  std::vector<Letter> open_;  // The last window's letters after its cut.
  double end_ = 0;
};

}  // namespace headroom::infer
