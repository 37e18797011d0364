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
  std::optional<int64_t> frames;  // A FLAC file written to a pipe does not say.
  bool truncated = false;         // There were more frames than those.
  bool stores_floats = false;     // Then the samples may be on any scale.
  const char* repair = nullptr;   // As in Audio.
};

// Tells the format by the content. Throws a BadInput.
std::unique_ptr<AudioDecoder> open_decoder(const io::ByteRange& file);

}  // namespace headroom::data
