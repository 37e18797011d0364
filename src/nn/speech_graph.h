#pragma once

#include <span>
#include <vector>

#include "data/store/utterance.h"
#include "graph/runtime/execution.h"
#include "nn/feature_input.h"
#include "nn/recognizer.h"

namespace headroom::nn {

// All that memory depends on.
struct UtteranceSize {
  int frames, tokens;
};

// Whole groups of utterances that are computed together.
struct MicroBatch {
  std::vector<const data::Utterance*> utterances;
  std::vector<int> group_sizes;

  graph::BatchShape shape() const;
};

graph::BatchShape shape_of(std::span<const UtteranceSize> utterances, std::vector<int> group_sizes);

// The first view has the utterance's own.
RandomKey key_of_view(const data::Utterance& utterance, int view);

// How pre-training fares, in sums over masked frames.
struct ContrastScore {
  double frames = 0;
  double right = 0, right_by_chance = 0;
  double unused_codes = 0;  // The share of the codebooks that the frame's group leaves unused.

  ContrastScore& operator+=(const ContrastScore& other);
};

struct UtteranceLoss {
  double loss = 0;      // Of the heads that can align it, each with its weight.
  bool used = false;    // Some head can.
  bool aligned = true;  // All can.
  // What it adds, if used, to the number that the step's summed loss is divided by; 0 for all if
  // that is not divided.
  double divisor = 0;
  ContrastScore contrast;
};

// A recognizer applied to a micro-batch, from features to losses. With the consistency loss, the
// graph has two views of each utterance, and an utterance's loss is the mean of theirs.
class SpeechGraph {
 public:
  struct Options {
    Mode mode;
    kernels::SpecAugmentMasks masks;
    LossConfig loss;
    bool transducer = true, ctc = true;  // Of those that the model has.
    bool losses = true;
    // With one, utterances bring their samples, and it runs on the device, with its dither.
    std::optional<data::FrontEndConfig> front_end;
  };

  SpeechGraph(const Recognizer& model, const Options& options);

  graph::Graph& graph() { return graph_; }
  const graph::Graph& graph() const { return graph_; }
  const FeatureInput& input() const { return input_; }
  // The transducer's projection of the encoder, or else the CTC logits.
  Tensor decoder_input() const { return decoder_input_; }

  // The backward pass gives the gradient of the sum of `losses`.
  void feed(graph::Execution& execution, const MicroBatch& batch, int64_t step = 1) const;
  std::vector<UtteranceLoss> losses(const graph::Execution& execution,
                                    const MicroBatch& batch) const;

 private:
  struct Head {
    Tensor losses, weights;
    ops::Ramp share;
    // Its loss is finite for any transcript, so it leaves out those that cannot be aligned.
    bool only_regularizes;
  };
  void add_head(Tensor losses, ops::Ramp share, bool only_regularizes = false);
  void add_ctc_heads(Tensor logits, double share, const ConsistencyConfig& consistency);
  void add_transducer_heads(const Transducer::Losses& losses, double share,
                            const PruningConfig& pruning);
  void add_contrastive_heads(const ContrastiveHead& head, Tensor waveform, const Options& options);
  // Of the loss of one view.
  double weight(const Head& head, const data::Utterance& utterance, int64_t step) const;
  void score_contrast(const graph::Execution& execution, std::span<UtteranceLoss> results) const;

  ModelConfig config_;
  LossConfig::Reduction reduction_;
  int blank_;
  graph::Graph graph_;
  FeatureInput input_;
  Tensor history_, decoder_input_;
  std::vector<Head> heads_;
  ContrastiveConfig contrastive_;
  Tensor temperatures_;
  ContrastiveHead::Losses contrast_;
};

}  // namespace headroom::nn
