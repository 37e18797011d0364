#pragma once

#include <optional>
#include <string_view>

#include "io/byte_range.h"

// The formats that headroom leaves to the ffmpeg program.
namespace headroom::data {

struct FfmpegFormat {
  const char* name;     // For messages.
  const char* demuxer;  // ffmpeg's own name for it.
};

// Tells them by a file's first 8 bytes.
std::optional<FfmpegFormat> ffmpeg_format_of(std::string_view head);

// Where AAC begins in a stream that was recorded from mid-frame, or has padding before it.
std::optional<int64_t> first_aac_frame(const io::ByteRange& file);

// The file's first audio stream, as a nameless WAV file in $TMPDIR. Throws a BadInput if it cannot
// be decoded, or ffmpeg is not on PATH.
io::ByteRange decoded_by_ffmpeg(const io::ByteRange& file, FfmpegFormat format);

}  // namespace headroom::data
