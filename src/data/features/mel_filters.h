#pragma once

#include "data/features/front_end.h"

// The constants of a front end.
namespace headroom::data {

// Where Kaldi's last filter ends.
double top_hertz(const FrontEndConfig& config);

std::vector<MelFilter> mel_filters(const FrontEndConfig& config);

double window_at(const FrontEndConfig& config, int sample);

// The window, times what a full-scale sample counts for.
std::vector<float> scaled_window(const FrontEndConfig& config);

}  // namespace headroom::data
