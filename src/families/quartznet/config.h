#pragma once

#include <vector>

#include "formats/schema.h"

namespace headroom::quartznet {

// Keys `model.quartznet.*`. The lists have an entry for each kind of block. The first block halves
// the frames, the last but one is dilated, and the last is pointwise. Each kind between them is
// residual. The defaults are QuartzNet 15x5's.
struct Config {
  std::vector<int> channels = {256, 256, 256, 512, 512, 512, 512, 1024};
  std::vector<int> taps = {33, 33, 39, 51, 63, 75, 87, 1};
  int copies = 3;  // The number of blocks of each residual kind.
  int units = 5;   // The number of convolution units in a residual block.

  void declare(Schema& schema);
  void validate() const;
  // An equivalent config that lists every residual block separately, with `copies` set to 1.
  Config without_copies() const;
};

}  // namespace headroom::quartznet
