#pragma once

#include <span>

#include "data/augment/config.h"

namespace headroom::data {

// Trims leading and trailing silence, as librosa.effects.trim does. Silence is relative to the
// loudest frame, so audio that is equally quiet throughout stays whole.
std::span<const float> without_silence(std::span<const float> samples, const TrimConfig& config);

}  // namespace headroom::data
