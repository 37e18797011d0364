#pragma once

#include <optional>
#include <span>

#include "data/features/front_end.h"
#include "data/store/utterance.h"
#include "graph/runtime/execution.h"

namespace headroom::nn {

// The input of a graph. It takes either the utterances' features or, if it has a front end, their
// samples, from which the device computes the features.
class FeatureInput {
 public:
  // Whether the device can compute this front end's features. Large FFT sizes are excluded, because
  // the work grows with the square of the frame length.
  static bool can_compute(const data::FrontEndConfig& front_end);

  // Takes the graph's next input axis for the frames.
  FeatureInput(graph::Graph& graph, int mel_bins,
               const std::optional<data::FrontEndConfig>& front_end);

  graph::Tensor features() const { return features_; }
  bool takes_samples() const { return static_cast<bool>(samples_); }
  // The number of floats that an utterance supplies for each frame.
  int frame_size() const { return frame_size_; }

  void feed(graph::Execution& execution, std::span<const data::Utterance* const> utterances) const;

 private:
  graph::Tensor samples_, clips_, features_;
  int frame_size_;
};

}  // namespace headroom::nn
