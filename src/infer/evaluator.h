#pragma once

#include <memory>
#include <optional>

#include "data/loader/loader.h"
#include "data/store/entry_range.h"
#include "nn/model.h"
#include "run/recovery.h"

namespace headroom::infer {

struct Transcript {
  std::string hypothesis;
  // The negative log-likelihood of the reference. None if it has no alignment, or did not fit.
  std::optional<double> loss;
  bool decoded = false;                // If not, all its words count as errors.
  std::vector<nn::TimedLabel> labels;  // Their times count the utterance's feature frames.
  double loss_divisor = 0;  // A mean loss is the sum of the losses over the sum of these.
  nn::Metrics metrics;
  bool finite = true;    // An utterance that is finite but was not decoded did not fit in memory.
  std::string language;  // As nn::Decoded's.
  std::vector<nn::RankedToken> best_tokens;  // Likewise.
};

// Computes transcripts and losses. It uses no dropout and BatchNorm's running statistics, so that
// no transcript depends on its batch. It recovers from running out of memory as training does.
class Evaluator {
 public:
  struct Options {
    bool use_ctc = false;  // Use a hybrid's CTC head instead of its transducer.
    bool losses = true;
    int beam = 1;
    // The number of consecutive utterances in a group. It matters only to a loss that takes
    // statistics over a group.
    int group_size = 1;
    std::vector<std::string> skipped_passes;
    std::string language;  // Of the utterances that have none.
    // For the rest, see nn::NetworkOptions::Search.
    bool stops_loops = true, weights_are_lent = false;
    const kernels::SearchGuide* guide = nullptr;
    int best_labels = 0;
  };

  // The network that it runs. This holds no values, and needs no device.
  static std::unique_ptr<const nn::Network> network_for(const nn::Model& model,
                                                        const data::Tokenizer& tokenizer,
                                                        const Options& options);

  // Builds the network for this model and these options, unless `network` is given.
  Evaluator(const nn::Model& model, const data::Tokenizer& tokenizer,
            const graph::ModelState& state, run::Recovery& recovery, run::IncidentSink report,
            const Options& options, std::shared_ptr<const nn::Network> network = nullptr);

  const graph::Graph& graph() const { return network_->graph(); }

  // An utterance with more audio than the model takes is decoded in pieces, and gets no loss.
  std::vector<Transcript> transcribe(std::span<const data::Utterance> utterances);

  // How much audio to load at a time: enough to fill the device, but little for the host to hold.
  double chunk_seconds() const;

  // Visits every `ranks`th group from `rank`, in order.
  using Visit = std::function<void(int64_t index, const data::Utterance&, const Transcript&)>;
  void transcribe_share(const data::Corpus& corpus, int rank, int ranks, const Visit& visit);
  // The ranges must ascend.
  void transcribe_ranges(const data::Corpus& corpus, const std::vector<data::EntryRange>& ranges,
                         const Visit& visit);

 private:
  // From utterance `first`, and on through `after`, to the corpus's end.
  void transcribe_from(const data::Corpus& corpus, int64_t first,
                       const std::function<int64_t(int64_t)>& after, const Visit& visit);
  std::vector<Transcript> transcribe_whole(std::span<const data::Utterance> utterances);

  const data::Tokenizer& tokenizer_;
  const graph::ModelState& state_;
  run::Recovery& recovery_;
  run::IncidentSink report_;
  std::shared_ptr<const nn::Network> network_;
  int stride_;  // The number of feature frames for each encoder frame.
  int most_frames_;
  plan::Planner planner_;
  bool losses_;
  int group_size_;
};

}  // namespace headroom::infer
