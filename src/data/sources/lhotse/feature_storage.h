#pragma once

#include "data/sources/lhotse/cut.h"
#include "data/sources/lhotse/shar.h"
#include "data/sources/matrices/lilcom.h"

namespace headroom::data::lhotse {

// One stored matrix, in any of Lhotse's kinds of storage.
struct FeatureStorage {
  fs::path needs;  // As written.
  // As many of the rows as there are. The rounding is as for decode_lilcom().
  std::function<Matrix(int64_t first, int64_t count, LilcomRounding&)> read;
};

// Throws a BadInput, and refuses a storage type that is not known.
FeatureStorage storage_of(const Features& features, const std::string& cut_id,
                          const Listing& listing);

}  // namespace headroom::data::lhotse
