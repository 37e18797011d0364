#pragma once

#include <string>
#include <vector>

namespace headroom::data {

// Features that another toolkit computed, with their metadata. A field is empty or 0 if the source
// does not state it.
struct StoredFeatures {
  std::vector<float> values;  // [frames, width]; not empty.
  int width = 0;
  std::string kind;  // Lhotse's name, such as "kaldi-fbank". A Kaldi folder names none.
  double frame_shift = 0, duration = 0;  // In seconds.
  int sample_rate = 0;
};

}  // namespace headroom::data
