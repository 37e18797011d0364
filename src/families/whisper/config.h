#pragma once

#include <string>
#include <vector>

#include "formats/schema.h"

namespace headroom::whisper {

// Keys `model.whisper.*` that decide the tensors. The encoder's sizes are in `model.encoder.*`, and
// the decoder has its width. The defaults are whisper-base's.
struct Config {
  static constexpr int kStride = 2;  // Frames of features for a position of the encoder.

  int decoder_blocks = 6;
  int decoder_heads = 8;
  int decoder_feed_forward = 2048;
  int encoder_positions = 1500;
  int decoder_positions = 448;

  // These give the places of the control tokens: see Tokens.
  bool multilingual = true;
  int languages = 99;
  int timestamp_tokens = 1501;
  int added_tokens = 0;

  void declare(Schema& schema);
  void validate(int width) const;

  int padded_frames() const { return kStride * encoder_positions; }
};

// The other keys `model.whisper.*`, for which model.init supplies only defaults.
struct Usage {
  std::string language;
  double timestamps = 0;
  std::vector<int> suppressed, suppressed_first;
  std::vector<int> alignment_heads;  // Each is its block times decoder_heads, plus its number.

  void declare(Schema& schema);
  void validate(const Config& config, int vocabulary) const;
};

}  // namespace headroom::whisper
