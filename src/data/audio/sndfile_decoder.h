#pragma once

#include "data/audio/audio_decoder.h"

namespace headroom::data {

// WAV, FLAC, Opus, SPHERE, and whatever else libsndfile knows.
std::unique_ptr<AudioDecoder> open_with_sndfile(const io::ByteRange& bytes);

}  // namespace headroom::data
