#pragma once

#include "data/sources/lhotse/cut.h"
#include "data/sources/lhotse/shar.h"
#include "data/sources/matrices/lilcom.h"

namespace headroom::data::lhotse {

// One stored matrix, in any of Lhotse's kinds of storage.
struct FeatureStorage {
  fs::path needs;  // The file that is needed, as the manifest spells it.
  // Reads up to `count` rows from row `first`. The rounding is passed to decode_lilcom().
  std::function<Matrix(int64_t first, int64_t count, LilcomRounding&)> read;
};

// Throws a BadInput for a bad path, and refuses an unknown storage type.
FeatureStorage storage_of(const Features& features, const std::string& cut_id,
                          const Listing& listing);

}  // namespace headroom::data::lhotse
