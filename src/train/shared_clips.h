#pragma once

#include "train/listing.h"

namespace headroom::train {

// The validation utterances whose audio is also that of a training utterance, whatever their names,
// in ascending order.
//
// Only utterances of about the same length can be the same. Where even those are too many to read
// at a run's start, it reads the ones that also have the same transcript.
std::vector<int64_t> shared_clips(const Listing& training, const Listing& validation);

}  // namespace headroom::train
