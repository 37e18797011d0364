#pragma once

#include <optional>

#include "data/loader.h"
#include "decode/decoder.h"
#include "decode/error_rate.h"
#include "train/recovery.h"

namespace headroom::train {

struct Transcript {
  std::string hypothesis;
  // The negative log-likelihood of the reference. None if it has no alignment, or did not fit.
  std::optional<double> loss;
  bool decoded = false;                    // If not, all its words count as errors.
  std::vector<decode::TimedLabel> labels;  // Their frames are the utterance's.
  bool finite = true;                      // If so and it was not decoded, it did not fit.
};

struct Score {
  decode::ErrorCounts errors;
  double loss_sum = 0;
  int64_t with_loss = 0, utterances = 0, undecoded = 0;

  void add(const data::Utterance& utterance, const Transcript& transcript);
  Score& operator+=(const Score& other);
  double loss() const { return loss_sum / static_cast<double>(with_loss); }  // NaN without any.
};

// Transcripts and losses, with no dropout and the running statistics, so that no result
// depends on its batch. It recovers from a lack of memory as training does.
class Evaluator {
 public:
  struct Options {
    bool use_ctc = false;  // Of a hybrid's heads.
    bool losses = true;
    int beam = 1;
  };

  Evaluator(const models::Recognizer& model, const data::Tokenizer& tokenizer,
            const graph::ModelState& state, Recovery& recovery, IncidentSink report,
            Options options);

  std::vector<Transcript> transcribe(std::span<const data::Utterance> utterances);

  // Audio that is enough to fill the device, and little for the host to hold.
  double chunk_seconds() const;

  // Takes every `ranks`th utterance from `rank`, in order.
  using Visit = std::function<void(const data::Utterance&, const Transcript&)>;
  Score score(const data::Corpus& corpus, int rank, int ranks, const Visit& visit = {});

 private:
  const data::Tokenizer& tokenizer_;
  const graph::ModelState& state_;
  Recovery& recovery_;
  IncidentSink report_;
  models::SpeechGraph speech_;
  decode::Decoder decoder_;
  int stride_;  // An utterance's frames for each of the encoder's.
  plan::Planner planner_;
  bool losses_;
};

}  // namespace headroom::train
