#pragma once

#include <optional>

#include "kernels/masks/spec_augment.h"
#include "kernels/search/guide.h"
#include "nn/feature_input.h"
#include "nn/layers.h"
#include "nn/loss_config.h"
#include "nn/metrics.h"
#include "nn/micro_batch.h"
#include "nn/search_output.h"

namespace headroom::nn {

class Model;

struct NetworkOptions {
  struct Search {
    bool use_ctc = false;  // Search a hybrid's CTC head instead of its transducer.
    int beam = 1;
    int unknown = -1;         // The id of the tokenizer's unknown piece.
    bool stops_loops = true;  // End a decoder's hypothesis that only repeats itself.
    // The weights are sharded, so a search that needs those of many blocks must copy them.
    bool weights_are_lent = false;
    // For CTC and transducers. It is read whenever the network is fed.
    const kernels::SearchGuide* guide = nullptr;
    int best_labels = 0;  // For CTC: the results also list so many labels for each frame.
  };

  Mode mode;
  kernels::SpecAugmentMasks masks;
  LossConfig loss;
  bool losses = true;
  // Its utterances are windows of streams, each with a chunk of mode.chunking: see Stream.
  bool streams = false;
  // With a search, the network has only the head that is searched.
  std::optional<Search> search;
  // With a front end, utterances bring their samples, and the device computes their features.
  std::optional<data::FrontEndConfig> front_end;
  std::vector<std::string> skipped_passes;  // Names of passes in ops::fusions().
  std::string language;                     // Of the utterances that have none.
};

struct UtteranceLoss {
  double loss = 0;      // The weighted sum of the losses that can align the utterance.
  bool used = false;    // At least one loss can align it.
  bool aligned = true;  // All losses can align it.
  // A step's summed loss is divided by the sum of these, over the utterances that were used. It is
  // 0 for all of them if the loss is not divided.
  double divisor = 0;
  Metrics metrics;
};

// The random key of one view of an utterance. The first view has the utterance's own key.
RandomKey key_of_view(const data::Utterance& utterance, int view);

// A model's graph for one purpose, such as training or decoding, with the code that feeds it a
// micro-batch and reads its results. A derived class builds the graph in its constructor.
//
// With the consistency loss, the graph has two views of each utterance, and an utterance's loss is
// the mean of theirs.
class Network {
 public:
  virtual ~Network() = default;

  graph::Graph& graph() { return graph_; }
  const graph::Graph& graph() const { return graph_; }
  const FeatureInput& input() const { return input_; }

  // Sets the execution's inputs. Its backward pass then gives the gradient of the sum of `losses`.
  virtual void feed(graph::Execution& execution, const MicroBatch& batch, int64_t step) const;
  virtual std::vector<UtteranceLoss> losses(const graph::Execution& execution,
                                            const MicroBatch& batch) const;

  // A model that does not transcribe has no search, even if the options ask for one.
  bool has_search() const { return search_.has_value(); }
  Tensor search_input() const { return search_input_; }
  virtual std::vector<Decoded> decoded(const graph::Execution& execution) const {
    if (!search_) throw std::logic_error("this network has no search");
    return search_->results(execution);
  }

 protected:
  Network(const Model& model, const NetworkOptions& options);

  // The features in the model's precision, after SpecAugment.
  Tensor features() const { return features_; }
  // Integers: for each utterance the blank, and then its labels.
  Tensor history() const { return history_; }

  // `losses` has a wide value for each utterance, which is infinite where it cannot be aligned. A
  // loss that `only_regularizes` is finite for any transcript, so it leaves out the utterances that
  // the other losses cannot align.
  void add_loss(Tensor losses, Ramp share, bool only_regularizes = false);
  void set_search(Tensor input, const ops::SearchResult& result, Tensor best_tokens = {});
  // The input with the options' guide, if they have one.
  Tensor guide() const { return guide_input_; }

 private:
  // The number of labels that an utterance's loss is a sum over.
  virtual int64_t label_count(const data::Utterance& utterance) const {
    return std::ssize(utterance.tokens);
  }
  bool is_within_limits(const data::Utterance& utterance) const {
    return config_.family().limits().allow(utterance.frames, std::ssize(utterance.tokens));
  }

  struct Loss {
    Tensor values, weights;
    Ramp share;
    bool only_regularizes;
  };

  // The weight of this loss on one view of the utterance.
  double weight(const Loss& loss, const data::Utterance& utterance, int64_t step) const;

  ModelConfig config_;
  LossConfig::Reduction reduction_;
  graph::Graph graph_;
  FeatureInput input_;
  Tensor history_, features_, search_input_, guide_input_;
  const kernels::SearchGuide* guide_ = nullptr;
  std::vector<Loss> losses_;
  std::optional<SearchOutput> search_;
};

}  // namespace headroom::nn
