#pragma once

#include <vector>

#include "formats/schema.h"

namespace headroom::zipformer {

// Keys `model.zipformer.*`. The defaults are the medium size's.
struct Config {
  static constexpr int kSubsampling = 4;
  static constexpr int kFramesForOne = 9;  // The feature frames needed for one encoder frame.
  static constexpr int kFewestBins = 7;

  struct Stack {
    int factor, layers, width, unmasked_width, feed_forward, heads, taps;
  };

  // Each list has an entry for each stack. Any list but `factors` may instead have a single entry,
  // which applies to all stacks.
  std::vector<int> factors = {1, 2, 4, 8, 4, 2};
  std::vector<int> layers = {2, 2, 3, 4, 3, 2};
  std::vector<int> widths = {192, 256, 384, 512, 384, 256};
  std::vector<int> unmasked_widths = {192, 192, 256, 256, 256, 192};
  std::vector<int> feed_forward = {512, 768, 1024, 1536, 1024, 768};
  std::vector<int> heads = {4, 4, 4, 8, 4, 4};
  std::vector<int> taps = {31, 31, 15, 15, 15, 31};
  int key_width = 32, value_width = 12, position_width = 4;  // These are per attention head.
  int encoding_width = 48;
  std::vector<int> front_channels = {8, 32, 128};
  bool causal = false;

  void declare(Schema& schema);
  void validate() const;

  int stacks() const { return static_cast<int>(factors.size()); }
  Stack stack(int index) const;
  // Gives every list an entry for each stack.
  void spell_out();
};

}  // namespace headroom::zipformer
