#pragma once

#include "infer/score.h"

namespace headroom::train {

// A few of a validation's transcripts, chosen independently of the number of ranks: some at fixed,
// evenly spaced places in the corpus, and those with the most normalised word errors.
class TranscriptSamples {
 public:
  TranscriptSamples(const comm::World& world, int64_t corpus_size);

  void consider(int64_t index, const data::Utterance& utterance,
                const infer::Transcript& transcript, const scoring::Tally& errors);
  // Collective. The lists `spread` and `worst`.
  Json gather() const;

 private:
  comm::World world_;
  int64_t stride_;
  std::vector<Json> spread_, worst_;
};

}  // namespace headroom::train
