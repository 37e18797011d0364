#pragma once

#include "train/setup/listing.h"

namespace headroom::train {

// The validation utterances whose audio is also that of a training utterance, whatever their names.
struct SharedClips {
  // It searches only this portion of the training data.
  SharedClips(const Listing& training, const Listing& validation, data::Portion portion);

  std::vector<int64_t> indices;  // Ascending.
  // Only utterances of the same length can be the same. Where even those are too many to read at a
  // run's start, it reads the ones that also have the same transcript, and this is false.
  bool is_complete = true;
};

}  // namespace headroom::train
