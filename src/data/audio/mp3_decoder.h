#pragma once

#include "data/audio/audio_decoder.h"

namespace headroom::data {

bool starts_mp3_frame(std::string_view bytes);

// Decodes with mpg123 directly, and counts the frames. For an MP3 without a length header,
// libsndfile would stop at an estimated length.
std::unique_ptr<AudioDecoder> open_mp3(const io::ByteRange& bytes);

}  // namespace headroom::data
