#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

namespace headroom::data {

// Reads audio from standard input as it arrives, as mono samples at one rate.
class AudioPipe {
 public:
  struct Options {
    // It has no header, and is 16-bit little-endian mono at this rate.
    std::optional<int> raw_rate;
    std::optional<int> channel;  // Without one, the channels are averaged.
  };

  // Waits for the header. Throws a BadInput if that is not one. `goes_on` is InputRelay's.
  AudioPipe(const Options& options, int sample_rate, std::function<bool(bool is_idle)> goes_on);
  ~AudioPipe();

  // Waits for about 10 ms more, and returns whether the audio goes on. The resampler may hold them
  // back.
  bool read(std::vector<float>& samples);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace headroom::data
