#pragma once

#include "data/audio/audio_decoder.h"

namespace headroom::data {

bool starts_mp3_frame(std::string_view bytes);

// libsndfile stops an MP3 without a length header at an estimate of its length, so this uses
// mpg123 itself, and counts the frames.
std::unique_ptr<AudioDecoder> open_mp3(const io::ByteRange& bytes);

}  // namespace headroom::data
