#pragma once

#include <string>
#include <vector>

namespace headroom::data {

// Features that another toolkit made, with what it says of them: empty or 0 where it says nothing.
struct StoredFeatures {
  std::vector<float> values;  // [frames, width]; not empty.
  int width = 0;
  std::string kind;  // Lhotse's name, such as "kaldi-fbank". A Kaldi folder names none.
  double frame_shift = 0, duration = 0;  // In seconds.
  int sample_rate = 0;
};

}  // namespace headroom::data
