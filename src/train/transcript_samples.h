#pragma once

#include "comm/world.h"
#include "train/evaluator.h"
#include "train/run_folder.h"

namespace headroom::train {

// A few of a validation's transcripts, whatever the number of ranks: some at even places in the
// corpus, which are the same every time, and those with the most word errors.
class TranscriptSamples {
 public:
  TranscriptSamples(const comm::World& world, int64_t corpus_size);

  // Takes each utterance of this rank's share, in order.
  void consider(const data::Utterance& utterance, const Transcript& transcript);
  // Collective. The lists `spread` and `worst`.
  Json gather() const;

 private:
  comm::World world_;
  int64_t stride_, index_;
  std::vector<Json> spread_, worst_;
};

}  // namespace headroom::train
