#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "io/byte_range.h"

namespace headroom::data {

// Gives the samples of one audio file. A frame is one sample of each channel.
class AudioDecoder {
 public:
  virtual ~AudioDecoder() = default;

  virtual bool seek(int64_t frame) = 0;
  // Gives how many frames were read: 0 at the end, and -1 where the file is damaged.
  virtual int64_t read(float* interleaved, int64_t count) = 0;

  int sample_rate = 0, channels = 0;
  std::optional<int64_t> frames;  // Unknown for a FLAC file that was written to a pipe.
  bool truncated = false;         // The file was cut off, and once had more than `frames` frames.
  bool stores_floats = false;     // Float samples may be on any scale.
  const char* repair = nullptr;   // See Audio::repair.
};

// Detects the format from the file's content. Throws a BadInput if the file cannot be decoded.
std::unique_ptr<AudioDecoder> open_decoder(const io::ByteRange& file);

}  // namespace headroom::data
