#pragma once

#include <vector>

#include "data/audio/audio_decoder.h"

namespace headroom::data {

// Decodes the links (consecutive streams) of a chained Ogg file as one recording. libsndfile alone
// would stop after the first link.
std::unique_ptr<AudioDecoder> open_chained(std::vector<io::ByteRange> links);

}  // namespace headroom::data
