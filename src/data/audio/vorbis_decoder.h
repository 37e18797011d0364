#pragma once

#include "data/audio/audio_decoder.h"

namespace headroom::data {

// Whether an Ogg file holds Vorbis audio.
bool is_vorbis(const io::ByteRange& bytes);

// libsndfile's seeks in Vorbis often miss by some hundred samples, so this uses vorbisfile itself.
std::unique_ptr<AudioDecoder> open_vorbis(const io::ByteRange& bytes);

}  // namespace headroom::data
