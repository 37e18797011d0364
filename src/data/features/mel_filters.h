#pragma once

#include "data/features/front_end.h"

// Computes the constant tables of a front end: its window and its mel filters.
namespace headroom::data {

// The frequency in Hz at which the last of Kaldi's filters ends.
double top_hertz(const FrontEndConfig& config);

std::vector<MelFilter> mel_filters(const FrontEndConfig& config);

double window_at(const FrontEndConfig& config, int sample);

// The window function. For Kaldi's fbank it is multiplied by `fbank.sample_scale`.
std::vector<float> scaled_window(const FrontEndConfig& config);

}  // namespace headroom::data
