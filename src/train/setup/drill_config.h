#pragma once

#include <optional>

#include "formats/schema.h"

namespace headroom::train {

// Keys `drill.*`: lists of RANK@STEP, or RANK@STEP:OP to choose the instruction.
struct DrillConfig {
  std::vector<std::string> oom, nan, hang, kill, corrupt;

  void declare(Schema& schema);
};

// When a drill fires. An instruction of -1 stands for the middle of the backward pass.
struct DrillMoment {
  int rank = -1;
  int64_t step = 0;
  int instruction = -1;
  bool is_collective = false;  // `instruction` then counts the collectives of sharded weights.
};

// Returns nothing if the text is not of the form RANK@STEP or RANK@STEP:OP.
std::optional<DrillMoment> parse_moment(const std::string& text);

}  // namespace headroom::train
