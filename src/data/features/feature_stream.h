#pragma once

#include "data/features/front_end.h"

namespace headroom::data {

// Computes the features of audio as it arrives. They equal those of the whole audio, so the front
// end must not normalise.
class FeatureStream {
 public:
  // The front end must outlive it.
  explicit FeatureStream(const FrontEnd& front_end) : front_end_(front_end) {}

  // Appends to `features` all the frames that are now complete. At the end that includes those
  // which reach beyond the audio.
  void add(std::span<const float> samples, bool is_end, std::vector<float>& features);

 private:
  const FrontEnd& front_end_;
  std::vector<float> held_;
  int64_t given_ = 0;  // Of the frames that the held samples give, so many have been appended.
};

}  // namespace headroom::data
