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

// Reads batches ahead, on threads. It holds prefetch + 1 of them, each in at most 1.25 times the
// memory that its features or samples need, however long it runs.
class Loader {
 public:
  // This rank's groups. Called on a loader thread, in step order, one call at a time.
  using Schedule = std::function<std::vector<Group>(int64_t step)>;

  struct Options {
    int64_t first_step = 1, last_step = 0;  // Both included.
    uint64_t seed = 0;
    bool training = false;  // Whether to dither.
    bool samples = false;   // Leave the features of a corpus of waveforms to the device.
    // It outlives the loader, and has foretold the schedule's draws.
    const Augmenter* augmenter = nullptr;
    int threads = 1;
    int prefetch = 2;
  };

  // Most that a thread holds beside the batches, if no waveform has more samples at any stage.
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
