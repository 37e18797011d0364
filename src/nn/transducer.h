#pragma once

#include <optional>

#include "nn/layers.h"
#include "nn/loss_config.h"
#include "ops/search/search.h"

namespace headroom::nn {

// The predictor and the joint network of RNN-T (Graves, 2012) and TDT (Xu et al., 2023). With
// the stateless predictor (Ghodsi et al., 2020) it is icefall's, and has its names.
class Transducer {
 public:
  Transducer(const Module& root, const ModelConfig& config, int encoder_width);

  int blank() const { return blank_; }
  const std::vector<int>& durations() const { return durations_; }  // None for RNN-T.
  const TransducerConfig& config() const { return config_; }

  // The encoder's side of the joint network, [frames, joint width].
  Tensor project(Tensor encoded) const;

  // Negative log-likelihoods, for each utterance.
  struct Losses {
    Tensor joint;
    Tensor simple;  // The simple loss. It is present only if it is used to prune the joint loss.
  };
  // `history` is the blank, then the labels.
  Losses losses(Tensor encoded, Tensor projected, Tensor history, const Mode& mode,
                const LossConfig& options) const;

  // Each utterance's likeliest labels; see ops::transducer_search.
  ops::SearchResult search(Tensor projected, int beam, int unknown, Tensor guide,
                           int chunk_frames = 0) const;

  // The other two parts in plain ops, for a runtime that does its own search: the predictor's side
  // of the joint network after each label, and the logits for a pair of sides.
  Tensor project_labels(Tensor history) const {
    return predictor_projection_(predict(history, {}));
  }
  Tensor join(Tensor one_side, Tensor other_side) const {
    return output_(ops::activate(ops::residual(one_side, other_side), config_.activation));
  }

 private:
  struct SimpleHead {
    Linear encoder, predictor;
  };

  bool is_stateless() const { return config_.predictor == TransducerConfig::Predictor::kStateless; }
  Tensor predict(Tensor history, const Mode& mode) const;

  TransducerConfig config_;
  int blank_;
  std::vector<int> durations_;
  Linear encoder_projection_;
  Parameter embedding_;
  std::vector<ops::LstmWeights> layers_;
  Parameter context_weight_;
  Linear predictor_projection_, output_;
  std::optional<SimpleHead> simple_;
};

}  // namespace headroom::nn
