#include "families/wav2vec2/pretraining.h"

namespace headroom::wav2vec2 {
namespace {

using Reduction = nn::LossConfig::Reduction;

// There are no tokens to divide by, so any mean is taken over the masked frames.
nn::NetworkOptions per_masked_frame(nn::NetworkOptions options) {
  if (options.loss.reduction != Reduction::kSum) options.loss.reduction = Reduction::kMeanVolume;
  return options;
}

}  // namespace

class Pretraining::ContrastNetwork final : public nn::Network {
 public:
  ContrastNetwork(const Pretraining& model, const nn::NetworkOptions& options)
      : Network(model, per_masked_frame(options)),
        config_(model.contrastive_),
        takes_mean_(options.loss.reduction != Reduction::kSum),
        temperatures_(
            graph().input({.axis = graph::Graph::utterances(), .element = graph::Element::kFloat})),
        terms_(model.head_(features(), temperatures_, options.mode, config_)) {
    add_loss(terms_.contrast, 1);
    add_loss(terms_.diversity, config_.diversity_weight);
    add_loss(terms_.feature_penalty, config_.feature_penalty);
    graph().output(terms_.tallies);
  }

  void feed(graph::Execution& execution, const nn::MicroBatch& batch, int64_t step) const override {
    Network::feed(execution, batch, step);
    execution.set(temperatures_,
                  std::vector(batch.utterances.size(), config_.gumbel_temperature(step)));
  }

  std::vector<nn::UtteranceLoss> losses(const graph::Execution& execution,
                                        const nn::MicroBatch& batch) const override {
    std::vector<nn::UtteranceLoss> results = Network::losses(execution, batch);
    const std::vector<double> tallies = execution.value(terms_.tallies);
    const std::vector<double> unused_codes = execution.value(terms_.diversity);
    for (size_t i = 0; i < results.size(); ++i) {
      const double frames = tallies[3 * i], right = tallies[3 * i + 1],
                   by_chance = tallies[3 * i + 2];
      results[i].metrics = {frames, {right, by_chance, frames - unused_codes[i]}};
      if (takes_mean_) results[i].divisor = frames;
    }
    return results;
  }

 private:
  ContrastiveConfig config_;
  bool takes_mean_;
  Tensor temperatures_;
  ContrastiveHead::Losses terms_;
};

Pretraining::Pretraining(const nn::ModelSpec& spec, const Config& own, const MaskingConfig& masking,
                         const ContrastiveConfig& contrastive)
    : Model(spec),
      contrastive_(contrastive),
      encoder_(adaptable_root(), config.encoder, own, masking),
      head_(nn::Module(parameters), encoder_, own) {}

std::unique_ptr<nn::Network> Pretraining::build_network(const nn::NetworkOptions& options) const {
  return std::make_unique<ContrastNetwork>(*this, options);
}

}  // namespace headroom::wav2vec2
