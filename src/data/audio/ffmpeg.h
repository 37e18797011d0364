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

// Recognises such a format by a file's first 8 bytes. Returns nullopt for any other format.
std::optional<FfmpegFormat> ffmpeg_format_of(std::string_view head);

// The byte offset of the first AAC frame in a stream that starts in mid-frame or with padding.
// Returns nullopt if none is found.
std::optional<int64_t> first_aac_frame(const io::ByteRange& file);

// Decodes the file's first audio stream to an unlinked WAV file in $TMPDIR. Throws a BadInput if
// the stream cannot be decoded, or if ffmpeg is not on PATH.
io::ByteRange decoded_by_ffmpeg(const io::ByteRange& file, FfmpegFormat format);

}  // namespace headroom::data
