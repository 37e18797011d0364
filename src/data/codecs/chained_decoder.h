#pragma once

#include <vector>

#include "data/codecs/decoder.h"

namespace headroom::data {

// The links of an Ogg file, one after the other. libsndfile would stop after the first.
std::unique_ptr<Decoder> open_chained(std::vector<ByteRange> links);

}  // namespace headroom::data
