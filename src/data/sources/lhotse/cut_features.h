#pragma once

#include "data/sources/lhotse/cut.h"
#include "data/sources/lhotse/shar.h"
#include "data/sources/matrices/lilcom.h"

namespace headroom::data::lhotse {

struct CutFeatures {
  fs::path needs;  // The first file, as written.
  std::function<StoredFeatures(LilcomRounding&)> load;
};

// How to get a cut's features; nothing is read yet. The cut is no padding.
// Throws a BadInput, and refuses a storage type that is not known.
CutFeatures features_of(const Cut& cut, const Listing& listing);

}  // namespace headroom::data::lhotse
