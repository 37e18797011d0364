#pragma once

#include <memory>
#include <optional>

#include "data/loader/loader.h"
#include "nn/model.h"
#include "run/recovery.h"

namespace headroom::infer {

struct Transcript {
  std::string hypothesis;
  // The negative log-likelihood of the reference. None if it has no alignment, or did not fit.
  std::optional<double> loss;
  bool decoded = false;                // If not, all its words count as errors.
  std::vector<nn::TimedLabel> labels;  // Their frames are the utterance's.
  double loss_divisor = 0;  // A mean loss is the sum of the losses over the sum of these.
  nn::Metrics metrics;
  bool finite = true;  // If so and it was not decoded, it did not fit.
};

// Transcripts and losses, with no dropout and the running statistics, so that no result
// depends on its batch. It recovers from a lack of memory as training does.
class Evaluator {
 public:
  struct Options {
    bool use_ctc = false;  // Of a hybrid's heads.
    bool losses = true;
    int beam = 1;
    // So many consecutive utterances form a group. It matters to a loss that takes statistics over
    // one.
    int group_size = 1;
    std::vector<std::string> skipped_passes;
  };

  // The network that it runs. This holds no values, and needs no device.
  static std::unique_ptr<const nn::Network> network_for(const nn::Model& model,
                                                        const data::Tokenizer& tokenizer,
                                                        const Options& options);

  // It builds the network of this model and these options, unless it is given that.
  Evaluator(const nn::Model& model, const data::Tokenizer& tokenizer,
            const graph::ModelState& state, run::Recovery& recovery, run::IncidentSink report,
            const Options& options, std::shared_ptr<const nn::Network> network = nullptr);

  std::vector<Transcript> transcribe(std::span<const data::Utterance> utterances);

  // Audio that is enough to fill the device, and little for the host to hold.
  double chunk_seconds() const;

  // Visits every `ranks`th group from `rank`, in order.
  using Visit = std::function<void(int64_t index, const data::Utterance&, const Transcript&)>;
  void transcribe_share(const data::Corpus& corpus, int rank, int ranks, const Visit& visit);

 private:
  const data::Tokenizer& tokenizer_;
  const graph::ModelState& state_;
  run::Recovery& recovery_;
  run::IncidentSink report_;
  std::shared_ptr<const nn::Network> network_;
  int stride_;  // An utterance's frames for each of the encoder's.
  plan::Planner planner_;
  bool losses_;
  int group_size_;
};

}  // namespace headroom::infer
