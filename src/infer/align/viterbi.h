#pragma once

#include "infer/hearing.h"

namespace headroom::infer {

// The log-probabilities of a recording's frames, each less that of its frame's best token. A token
// that only separates words counts as the blank.
class FrameCosts {
 public:
  // No token is taken to be less likely than this, so that one wrong letter decides nothing.
  static constexpr float kFloor = -10;

  FrameCosts(const Frames& frames, const std::vector<bool>& is_separator);

  const Frames& frames() const { return frames_; }
  float blank(int64_t frame) const { return blanks_[frame]; }
  float token(int64_t frame, int32_t id) const;

 private:
  const Frames& frames_;
  std::vector<float> blanks_;
};

// Where a word is said. If the alignment leaves it out, it has no frames.
struct Placement {
  int64_t first = 0, end = 0;
  double cost = 0;  // The sum over its frames.

  bool is_skipped() const { return first == end; }
};

// Some words, and the frames that they are to be found in.
struct Stretch {
  int64_t first_word, end_word, first_frame, end_frame;
};

// The cells of the table that place_words() fills, of two bytes each.
int64_t cells_for(const std::vector<std::vector<int32_t>>& words, const Stretch& stretch);

// CTC's forced alignment, with two ways out that each have a price: words may be skipped, and
// speech between two words may be passed over. Sets the placements of the stretch's words. A word
// without tokens is skipped for free.
void place_words(const FrameCosts& costs, const std::vector<std::vector<int32_t>>& words,
                 const Stretch& stretch, std::vector<Placement>& placements);

inline constexpr size_t kMostWordTokens = 1000;

}  // namespace headroom::infer
