#pragma once

#include <optional>

#include "data/store/utterance.h"
#include "formats/json_file.h"
#include "nn/search_output.h"

namespace headroom::infer {

// How late a stream's labels appear, in frames of features. A label appears once all the audio that
// its chunk needs could have arrived; the time to compute is left out.
struct Delay {
  int64_t after_speech;  // From the end of the speech to the last label. It may be negative.
  int64_t waited;        // From each label's own frame, summed over the labels.
  int64_t labels;
};

// Empty for an utterance without labels. Its features must be log energies.
std::optional<Delay> delay_of(const data::Utterance& utterance,
                              std::span<const nn::TimedLabel> labels,
                              std::span<const int64_t> emitted_at);

class Delays {
 public:
  explicit Delays(double frame_ms) : frame_ms_(frame_ms) {}

  void add(const Delay& delay);
  // In milliseconds: `median` and `p90` after the speech, and the `mean_wait`. Null if it has none.
  Json to_json() const;

 private:
  double frame_ms_;
  std::vector<int64_t> after_speech_;
  int64_t waited_ = 0, labels_ = 0;
};

}  // namespace headroom::infer
