#pragma once

#include "run/incident_log.h"
#include "train/records/run_records.h"
#include "train/setup/learner.h"
#include "train/setup/validation_data.h"

namespace headroom::train {

class TranscriptSamples;

// Scores a run's model on all ranks, and records the results.
class Validator {
 public:
  enum class Outcome { kInterrupted, kDone, kBest };

  Validator(const Config& config, const ValidationData& data, const data::Tokenizer& tokenizer,
            Learner& learner, RunRecords& records, run::IncidentLog& incidents);

  // Collective. Scores the weights as they are now. Step 0 is model.init, before any training.
  Outcome validate(int64_t step);
  // On rank 0, as a run ends: logs the best score beside that of model.init.
  void summarize(const fs::path& run) const;

 private:
  // The text normalisation for scoring. Pre-training has none.
  std::optional<scoring::Normalize> normalize() const;
  // Collective. Scores this rank's share of the data. Returns false if a stop is requested
  // meanwhile.
  bool score(int64_t step, infer::SetScores& scores, TranscriptSamples& samples);
  bool score_share(infer::Evaluator& evaluator, infer::SetScores& scores,
                   TranscriptSamples& samples);

  const Config& config_;
  const ValidationData& data_;
  const data::Tokenizer& tokenizer_;
  Learner& learner_;
  RunRecords& records_;
  run::IncidentLog& incidents_;
};

}  // namespace headroom::train
