#pragma once

#include <memory>
#include <optional>

#include "data/loader.h"
#include "decode/decoder.h"
#include "train/recovery.h"

namespace headroom::train {

struct Transcript {
  std::string hypothesis;
  // The negative log-likelihood of the reference. None if it has no alignment, or did not fit.
  std::optional<double> loss;
  bool decoded = false;                    // If not, all its words count as errors.
  std::vector<decode::TimedLabel> labels;  // Their frames are the utterance's.
  models::ContrastScore contrast;          // Pre-training gives this and the loss alone.
  bool finite = true;                      // If so and it was not decoded, it did not fit.
};

// Transcripts and losses, with no dropout and the running statistics, so that no result
// depends on its batch. It recovers from a lack of memory as training does.
class Evaluator {
 public:
  struct Options {
    bool use_ctc = false;  // Of a hybrid's heads.
    bool losses = true;
    int beam = 1;
    // For a model that is only pre-trained: its masks, its loss, and how many consecutive
    // utterances the codebooks' use is taken over.
    models::MaskingConfig masking;
    models::ContrastiveConfig contrastive;
    int group_size = 1;
  };

  // What it runs. This holds no values, and needs no device.
  struct Network {
    Network(const models::Recognizer& model, const data::Tokenizer& tokenizer,
            const Options& options);

    models::SpeechGraph speech;
    std::optional<decode::Decoder> decoder;
  };

  // It builds the network of this model and these options, unless it is given that.
  Evaluator(const models::Recognizer& model, const data::Tokenizer& tokenizer,
            const graph::ModelState& state, Recovery& recovery, IncidentSink report,
            Options options, std::shared_ptr<const Network> network = nullptr);

  std::vector<Transcript> transcribe(std::span<const data::Utterance> utterances);

  // Audio that is enough to fill the device, and little for the host to hold.
  double chunk_seconds() const;

  // Visits every `ranks`th group from `rank`, in order.
  using Visit = std::function<void(int64_t index, const data::Utterance&, const Transcript&)>;
  void transcribe_share(const data::Corpus& corpus, int rank, int ranks, const Visit& visit);

 private:
  const data::Tokenizer& tokenizer_;
  const graph::ModelState& state_;
  Recovery& recovery_;
  IncidentSink report_;
  std::shared_ptr<const Network> network_;
  int stride_;  // An utterance's frames for each of the encoder's.
  plan::Planner planner_;
  bool losses_;
  int group_size_;
};

}  // namespace headroom::train
