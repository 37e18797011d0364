#pragma once

#include "data/sources/lhotse/cut.h"
#include "data/sources/lhotse/shar.h"
#include "data/sources/matrices/lilcom.h"

namespace headroom::data::lhotse {

struct CutFeatures {
  fs::path needs;  // The first file that is needed, as the manifest spells it.
  std::function<StoredFeatures(LilcomRounding&)> load;
};

// Returns a function that loads the cut's features; nothing is read yet. The cut must not be
// padding. Throws a BadInput for a bad cut, and refuses an unknown storage type.
CutFeatures features_of(const Cut& cut, const Listing& listing);

}  // namespace headroom::data::lhotse
