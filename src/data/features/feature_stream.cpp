#include "data/features/feature_stream.h"

namespace headroom::data {

void FeatureStream::add(std::span<const float> samples, bool is_end, std::vector<float>& features) {
  const FrontEndConfig& config = front_end_.config();
  held_.insert(held_.end(), samples.begin(), samples.end());
  int64_t complete = config.frames(std::ssize(held_));
  const auto end_of = [&](int64_t frame) {
    return frame * config.hop + config.origin() + config.window;
  };
  while (!is_end && complete > 0 && end_of(complete - 1) > std::ssize(held_)) --complete;
  if (complete <= given_) return;

  const std::vector<float> all = front_end_(held_);
  features.insert(features.end(), all.begin() + given_ * config.mel_bins,
                  all.begin() + complete * config.mel_bins);
  // The first frames of the held samples see padding, so those must be frames that have been given.
  // Pre-emphasis looks one sample further back, and the audio's end may be mirrored as far as a
  // window.
  const int64_t kept = std::min<int64_t>(complete, config.window / config.hop + 1);
  held_.erase(held_.begin(), held_.begin() + (complete - kept) * config.hop);
  given_ = kept;
}

}  // namespace headroom::data
