#include "nn/network.h"

#include <algorithm>
#include <limits>

#include <cstring>
#include "base/error.h"
#include "nn/model.h"
#include "ops/masks/spec_augment.h"

namespace headroom::nn {

using graph::Element;
using Reduction = LossConfig::Reduction;

RandomKey key_of_view(const data::Utterance& utterance, int view) {
  return view == 0 ? utterance.key : utterance.key.derive(view);
}

Network::Network(const Model& model, const NetworkOptions& options)
    : config_(model.config),
      reduction_(options.loss.reduction),
      input_(graph_, model.mel_bins, options.front_end),
      history_(graph_.input({.axis = graph_.input_axis(), .element = Element::kInt32})) {
  graph_.set_training(options.mode.training);
  if (options.search && options.search->guide != nullptr) {
    guide_ = options.search->guide;
    guide_input_ = ops::guide_input(graph_);
  }
  if (options.loss.consistency.weight > 0) {
    if (!config_.has_ctc()) {
      refuse(
          "the consistency loss compares a CTC head's outputs, and this model has none. Set "
          "model.head to ctc or a hybrid, or loss.consistency.weight=0.");
    }
    graph_.set_views(2);
  }
  const bool has_spectra = !config_.family().traits().takes_waveforms;
  features_ = ops::spec_augment(input_.features(),
                                has_spectra ? options.masks : kernels::SpecAugmentMasks{});
}

void Network::add_loss(Tensor losses, Ramp share, bool only_regularizes) {
  losses_.push_back(
      {graph_.output(losses), graph_.differentiate(losses), std::move(share), only_regularizes});
}

void Network::set_search(Tensor input, const ops::SearchResult& result, Tensor best_tokens) {
  search_input_ = input;
  search_.emplace(result, best_tokens);
}

double Network::weight(const Loss& loss, const data::Utterance& utterance, int64_t step) const {
  if (!is_within_limits(utterance)) return 0;
  if (loss.only_regularizes && utterance.frames < config_.least_frames(utterance.tokens)) return 0;
  const auto tokens = static_cast<double>(std::max<int64_t>(label_count(utterance), 1));
  const double share = loss.share.at(static_cast<double>(step)) / graph_.views();
  return reduction_ == Reduction::kMean ? share / tokens : share;
}

void Network::feed(graph::Execution& execution, const MicroBatch& batch, int64_t step) const {
  execution.set_step(step);
  std::vector<const data::Utterance*> views;
  auto history = execution.input<int32_t>(history_).begin();
  auto keys = execution.utterance_keys().begin();
  for (const data::Utterance* utterance : batch.utterances) {
    for (int view = 0; view < graph_.views(); ++view) {
      views.push_back(utterance);
      *history++ = config_.vocabulary;
      history = std::copy(utterance->tokens.begin(), utterance->tokens.end(), history);
      *keys++ = key_of_view(*utterance, view);
    }
  }
  input_.feed(execution, views);
  if (guide_ != nullptr)
    std::memcpy(execution.input<int32_t>(guide_input_).data(), guide_, sizeof *guide_);

  std::vector<double> weights(views.size());
  for (const Loss& loss : losses_) {
    for (size_t i = 0; i < weights.size(); ++i) weights[i] = weight(loss, *views[i], step);
    execution.set(loss.weights, weights);
  }
}

std::vector<UtteranceLoss> Network::losses(const graph::Execution& execution,
                                           const MicroBatch& batch) const {
  std::vector<UtteranceLoss> results(batch.utterances.size());
  for (const Loss& loss : losses_) {
    const std::vector<double> values = execution.value(loss.values);
    for (size_t view = 0; view < values.size(); ++view) {
      const size_t i = view / graph_.views();
      if (values[view] == std::numeric_limits<double>::infinity() ||
          !is_within_limits(*batch.utterances[i])) {
        results[i].aligned = false;
      } else {
        results[i].used = results[i].used || !loss.only_regularizes;
        results[i].loss +=
            weight(loss, *batch.utterances[i], execution.step().number) * values[view];
      }
    }
  }

  for (size_t i = 0; i < results.size() && reduction_ != Reduction::kSum; ++i) {
    const auto tokens = static_cast<double>(label_count(*batch.utterances[i]));
    results[i].divisor = reduction_ == Reduction::kMeanVolume ? tokens : 1;
  }
  return results;
}

}  // namespace headroom::nn
