#pragma once

#include <memory>
#include <optional>

#include "data/loader/loader.h"
#include "data/store/entry_range.h"
#include "infer/stream/stream_batch.h"
#include "infer/transcript.h"
#include "nn/model.h"
#include "run/recovery.h"

namespace headroom::infer {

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
    std::optional<nn::Chunking> chunking;  // Replaces a causal model's own.
    // Decode chunk by chunk. That needs `chunking`, a beam of 1 and no losses.
    bool streams = false;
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

  const StreamModel& stream_model() const {
    if (!stream_model_) fail("this evaluator does not decode in chunks");
    return *stream_model_;
  }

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
  std::optional<StreamModel> stream_model_;
};

}  // namespace headroom::infer
