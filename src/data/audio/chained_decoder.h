#pragma once

#include <vector>

#include "data/audio/audio_decoder.h"

namespace headroom::data {

// The links of an Ogg file, one after the other. libsndfile would stop after the first.
std::unique_ptr<AudioDecoder> open_chained(std::vector<io::ByteRange> links);

}  // namespace headroom::data
