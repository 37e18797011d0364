#pragma once

#include "infer/inference.h"
#include "infer/jobs/job.h"

namespace headroom::infer {

// Collective. Decodes a corpus as a job. `settings` are those that the results depend on.
void decode_corpus(Inference& inference, Job& job, const data::Corpus& corpus,
                   const Settings& settings);

struct Evaluated {
  data::Utterance utterance;  // Only its id and text.
  Transcript transcript;      // Without labels.
  int64_t tokens;             // Of the reference.

  // High where the reference does not fit the audio. It is infinite if it cannot be aligned at all,
  // and NaN if the utterance has no loss for another reason.
  double loss_per_token;
};

// On rank 0, after decode_corpus. Visits the utterances in order.
void for_each_evaluated(const Job& job, const std::function<void(const Evaluated&)>& visit);

}  // namespace headroom::infer
