#pragma once

#include "formats/schema.h"

namespace headroom::nn {

// Keys `loss.pruning.*`. The defaults are icefall's, except for the range.
struct PruningConfig {
  int range = 0;  // 0 is the exact loss.
  double predictor_share = 0.25;
  double simple_weight = 0.5;
  int warmup_steps = 2000;
};

// Keys `loss.consistency.*`: CR-CTC.
struct ConsistencyConfig {
  double weight = 0;  // Relative to a weight of 1 for CTC.
  int warmup_steps = 2000;
};

// Keys `loss.*`.
struct LossConfig {
  enum class Reduction { kMeanBatch, kMeanVolume, kMean, kSum };

  Reduction reduction = Reduction::kMeanBatch;
  double ctc_weight = 0.3;
  double sigma = 0, omega = 0, fastemit = 0, clamp = 0;
  double label_smoothing = 0;
  PruningConfig pruning;
  ConsistencyConfig consistency;

  void declare(Schema& schema);
};

}  // namespace headroom::nn
