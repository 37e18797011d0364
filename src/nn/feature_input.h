#pragma once

#include <optional>
#include <span>

#include "data/features/front_end.h"
#include "data/store/utterance.h"
#include "graph/runtime/execution.h"

namespace headroom::nn {

// Where a graph's features come from: the utterances' own or, with a front end, their samples.
class FeatureInput {
 public:
  // Whether the device can stand in for this front end. Its work grows with the frame's square.
  static bool can_compute(const data::FrontEndConfig& front_end);

  // Takes the graph's next input axis for the frames.
  FeatureInput(graph::Graph& graph, int mel_bins,
               const std::optional<data::FrontEndConfig>& front_end);

  graph::Tensor features() const { return features_; }
  bool takes_samples() const { return static_cast<bool>(samples_); }
  // The floats that an utterance brings for each frame.
  int frame_size() const { return frame_size_; }

  void feed(graph::Execution& execution, std::span<const data::Utterance* const> utterances) const;

 private:
  graph::Tensor samples_, clips_, features_;
  int frame_size_;
};

}  // namespace headroom::nn
