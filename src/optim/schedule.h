#pragma once

#include <cstdint>

#include "formats/schema.h"

namespace headroom::optim {

// Keys `schedule.*`. The formulas are NeMo's, fairseq's and icefall's, so their recipes' numbers
// carry over.
struct Schedule {
  enum class Kind { kCosine, kNoam, kConstant, kLinear, kTriStage, kEden };

  Kind kind = Kind::kCosine;
  double learning_rate = 1e-3;
  double min_learning_rate = 0;
  int64_t warmup_steps = 0;
  // These three apply only to the Eden schedule.
  double warmup_start = 0.1;
  double decay_steps = 7500, decay_epochs = 3.5;

  void declare(Schema& schema);
  // The learning rate of `step`, counted from 1. Only Noam uses `model_width`. Only Eden uses
  // `epochs_done`, the epochs that the earlier steps have covered, which it rounds down.
  double rate(int64_t step, int64_t total_steps, int model_width, double epochs_done = 0) const;
};

}  // namespace headroom::optim
