#pragma once

#include <vector>

#include "device/device.h"
#include "ops/loss/transducer_loss.h"

namespace headroom::test {

using Vector = std::vector<double>;

// A batch for a loss, with packed tensors.
struct LossProblem {
  std::vector<int> frames;
  std::vector<std::vector<int>> labels;
  ops::TransducerOptions options;  // CTC takes only the blank.
  int outputs = 0;
  Vector logits;  // For CTC, or for a transducer without a joint network.
  Vector encoder, predictor, weight, bias;
  int64_t tile_bytes = 4096;
  size_t first_utterance = 0;  // Random keys count from this one's.
};

struct LossAnswer {
  Vector losses;
  Vector dlogits, dencoder, dpredictor, dweight, dbias;
};

LossAnswer solve_ctc(const LossProblem& problem, Device& device, DType type);
// Raw logits go through the fused op too, by a joint network that picks one column for each cell.
LossAnswer solve_transducer(const LossProblem& problem, Device& device, DType type);

}  // namespace headroom::test
