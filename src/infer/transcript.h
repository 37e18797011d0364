#pragma once

#include <optional>

#include "infer/stream/delay.h"
#include "nn/metrics.h"

namespace headroom::infer {

struct Transcript {
  std::string hypothesis;
  // The negative log-likelihood of the reference. None if it has no alignment, or did not fit.
  std::optional<double> loss;
  bool decoded = false;                // If not, all its words count as errors.
  std::vector<nn::TimedLabel> labels;  // Their times count the utterance's feature frames.
  double loss_divisor = 0;  // A mean loss is the sum of the losses over the sum of these.
  nn::Metrics metrics;
  bool finite = true;    // An utterance that is finite but was not decoded did not fit in memory.
  std::string language;  // As nn::Decoded's.
  std::vector<nn::RankedToken> best_tokens;  // Likewise.
  std::optional<Delay> delay;                // Only if it was decoded chunk by chunk.
};

}  // namespace headroom::infer
