#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "data/sampling/stream.h"

namespace headroom::data {

class Corpus;

// One occurrence of an utterance in the training stream.
struct Draw {
  int64_t index = 0;     // The utterance's index in the corpus.
  int64_t position = 0;  // How many draws come before this one, over all epochs.
  int frames = 0;
  double seconds = 0;

  bool operator==(const Draw&) const = default;
};

// One dataset of a mix: a run of consecutive utterances in the corpus, and the fraction of the
// sampled audio that should come from it.
struct Ingredient {
  int64_t utterances = 0;
  double share = 0;
};
// The shares add up to 1. Without any ingredient, all utterances are shuffled together.
using Mix = std::vector<Ingredient>;

// `weights` is empty, or has a positive number for each size.
Mix mix_of(const std::vector<int64_t>& sizes, const std::vector<double>& weights);

// Lays shuffled epochs end to end, and cuts that stream by time: step k takes the utterances that
// start in [(k - 1) * batch_seconds, k * batch_seconds). An utterance counts for at most
// batch_seconds, so no step is empty. A step depends on nothing but the constructor's arguments.
//
// In a mix, each ingredient has its own epochs, and the next utterance comes from the ingredient
// that is furthest behind its share.
class Sampler {
 public:
  struct Length {
    int frames = 0;
    double seconds = 0;
  };
  using Lengths = std::function<Length(int64_t index)>;

  // The corpus must outlive the sampler. `weights` is empty, or has one weight for each store.
  Sampler(const Corpus& corpus, double batch_seconds, uint64_t seed,
          const std::vector<double>& weights = {});
  Sampler(int64_t size, Lengths lengths, double batch_seconds, uint64_t seed, const Mix& mix = {});

  // Steps count from 1, and may be asked for in any order, by one thread at a time.
  std::vector<Draw> step(int64_t step);

  // These may be called while another thread is in step(). An epoch is as much audio as all the
  // utterances hold.
  int64_t steps_for_epochs(double epochs) const;  // Rounded up; at least 1.
  double epoch_at(int64_t step) const;            // Epochs done when that step ends.
  // How many passes an epoch makes over each ingredient.
  std::vector<double> passes_in_epoch() const;

 private:
  struct Part {
    Stream stream;
    double share;

    // The time in the mixed stream at which this part's next utterance is due.
    double due() const { return static_cast<double>(stream.ticks()) / share; }
  };

  int64_t ticks_of(Length length) const;
  void rewind(int64_t ticks);

  Lengths lengths_;
  int64_t step_ticks_;
  std::vector<Part> parts_;
  int64_t epoch_ticks_ = 0;
  int64_t next_step_ = 0;  // The step at whose start the streams are positioned, or 0 if none.
};

}  // namespace headroom::data
