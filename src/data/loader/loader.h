#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "data/sampling/groups.h"
#include "data/store/corpus.h"
#include "data/store/utterance.h"
#include "data/text/tokenizer.h"

namespace headroom::data {

class Augmenter;

// One rank's part of a step. It may be empty.
struct Batch {
  int64_t step = 0;
  std::vector<Utterance> utterances;  // Group after group.
  std::vector<int> group_sizes;
};

// Prefetches batches on background threads. It holds prefetch + 1 batches. However long it runs,
// each takes at most 1.25 times the memory that its features or samples need.
class Loader {
 public:
  // Returns this rank's groups for a step. It is called on a loader thread, in step order, one call
  // at a time.
  using Schedule = std::function<std::vector<Group>(int64_t step)>;

  struct Options {
    int64_t first_step = 1, last_step = 0;  // Both included.
    uint64_t seed = 0;
    bool training = false;  // Whether to dither.
    bool samples = false;   // Load raw samples, from which the device computes the features.
    // If set, it must outlive the loader, and the schedule's draws must have been through its
    // foretell().
    const Augmenter* augmenter = nullptr;
    int threads = 1;
    int prefetch = 2;
  };

  // The most memory that a loader thread needs besides the batches, if no waveform is longer than
  // `samples` at any stage.
  static int64_t scratch_bytes(int64_t samples);

  // The corpus and the tokenizer must outlive the loader.
  Loader(const Corpus& corpus, const Tokenizer& tokenizer, Schedule schedule, Options options);
  ~Loader();

  // The next step's batch, valid until the next call. Rethrows an error met in loading that step.
  const Batch& next();

 private:
  class Pipeline;
  std::unique_ptr<Pipeline> pipeline_;
};

}  // namespace headroom::data
