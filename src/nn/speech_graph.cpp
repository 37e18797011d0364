#include "nn/speech_graph.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "ops/loss/consistency_loss.h"
#include "ops/loss/ctc_loss.h"
#include "ops/nn/pointwise.h"
#include "ops/nn/spec_augment.h"

namespace headroom::nn {

using graph::Element;
using Reduction = LossConfig::Reduction;

graph::BatchShape shape_of(std::span<const UtteranceSize> utterances,
                           std::vector<int> group_sizes) {
  graph::BatchShape shape{std::move(group_sizes), {{}, {}}};
  for (const UtteranceSize& utterance : utterances) {
    shape.lengths[0].push_back(utterance.frames);
    shape.lengths[1].push_back(utterance.tokens + 1);
  }
  return shape;
}

graph::BatchShape MicroBatch::shape() const {
  std::vector<UtteranceSize> sizes(utterances.size());
  std::transform(utterances.begin(), utterances.end(), sizes.begin(), [](const auto* utterance) {
    return UtteranceSize{utterance->frames, static_cast<int>(utterance->tokens.size())};
  });
  return shape_of(sizes, group_sizes);
}

// Ops derive their keys from an utterance's with small numbers, so the views count from the top.
RandomKey key_of_view(const data::Utterance& utterance, int view) {
  return view == 0 ? utterance.key : utterance.key.derive(~static_cast<uint64_t>(view));
}

ContrastScore& ContrastScore::operator+=(const ContrastScore& other) {
  frames += other.frames;
  right += other.right;
  right_by_chance += other.right_by_chance;
  unused_codes += other.unused_codes;
  return *this;
}

SpeechGraph::SpeechGraph(const Recognizer& model, const Options& options)
    : config_(model.config),
      reduction_(options.loss.reduction),
      blank_(model.blank()),
      input_(graph_, model.mel_bins, options.front_end),
      history_(graph_.input({.axis = graph_.input_axis(), .element = Element::kInt32})),
      contrastive_(options.loss.contrastive) {
  if (options.loss.consistency.weight > 0) {
    if (!model.ctc_head) {
      refuse(
          "the consistency loss compares a CTC head's outputs, and this model has none. Set "
          "model.head to ctc or a hybrid, or loss.consistency.weight=0.");
    }
    graph_.set_views(2);
  }
  // wav2vec 2.0 masks its frames itself, after its convolutions.
  const bool takes_spectra = model.config.family != ModelConfig::Family::kWav2Vec2;
  const Tensor features = ops::spec_augment(
      input_.features(), takes_spectra ? options.masks : kernels::SpecAugmentMasks{});
  if (model.contrastive_head) {
    add_contrastive_heads(*model.contrastive_head, features, options);
    return;
  }
  const Tensor encoded = (*model.encoder)(features, options.mode);
  const bool hybrid = model.transducer && options.transducer && model.ctc_head && options.ctc;
  if (model.transducer && options.transducer) {
    const Transducer& transducer = *model.transducer;
    decoder_input_ = transducer.project(encoded);
    if (options.losses) {
      add_transducer_heads(
          transducer.losses(encoded, decoder_input_, history_, options.mode, options.loss),
          hybrid ? 1 - options.loss.ctc_weight : 1, options.loss.pruning);
    }
  }
  if (model.ctc_head && options.ctc) {
    const Tensor logits = [&] {
      const graph::Graph::Scope scope(graph_, "ctc_head");
      const bool drops = model.config.family == ModelConfig::Family::kZipformer;
      return (*model.ctc_head)(ops::dropout(encoded, drops ? options.mode.dropout.head : 0));
    }();
    if (!decoder_input_) decoder_input_ = logits;
    if (options.losses)
      add_ctc_heads(logits, hybrid ? options.loss.ctc_weight : 1, options.loss.consistency);
  }
}

void SpeechGraph::add_head(Tensor losses, ops::Ramp share, bool only_regularizes) {
  heads_.push_back(
      {graph_.output(losses), graph_.differentiate(losses), std::move(share), only_regularizes});
}

// The consistency loss comes first, so that its backward pass adds to CTC's gradient in place.
void SpeechGraph::add_ctc_heads(Tensor logits, double share, const ConsistencyConfig& consistency) {
  if (consistency.weight > 0) {
    const auto end = static_cast<double>(consistency.warmup_steps);
    add_head(ops::consistency_loss(logits), ops::Ramp({{0, 0}, {end, share * consistency.weight}}),
             true);
  }
  add_head(ops::ctc_loss(logits, history_, blank_), share);
}

// The pruned loss means little until the simple one has learnt where the paths are.
void SpeechGraph::add_transducer_heads(const Transducer::Losses& losses, double share,
                                       const PruningConfig& pruning) {
  if (!losses.simple) return add_head(losses.joint, share);
  const auto warming = [&](double from, double to) {
    return ops::Ramp({{0, share * from}, {static_cast<double>(pruning.warmup_steps), share * to}});
  };
  add_head(losses.simple, warming(1, pruning.simple_weight));
  add_head(losses.joint, warming(0.1, 1));
}

void SpeechGraph::add_contrastive_heads(const ContrastiveHead& head, Tensor waveform,
                                        const Options& options) {
  if (options.mode.masking.time.probability == 0) {  // As in eval and transcribe.
    refuse(
        "this model is only pre-trained, and cannot transcribe. Fine-tune it first, with "
        "model.init set to it.");
  }
  if (reduction_ != Reduction::kSum) reduction_ = Reduction::kMeanVolume;
  temperatures_ = graph_.input({.axis = graph::Graph::utterances(), .element = Element::kFloat});
  contrast_ = head(waveform, temperatures_, options.mode, contrastive_);
  add_head(contrast_.contrast, 1);
  add_head(contrast_.diversity, contrastive_.diversity_weight);
  add_head(contrast_.feature_penalty, contrastive_.feature_penalty);
  graph_.output(contrast_.tallies);
}

double SpeechGraph::weight(const Head& head, const data::Utterance& utterance, int64_t step) const {
  if (head.only_regularizes && utterance.frames < config_.least_frames(utterance.tokens)) return 0;
  const auto tokens = static_cast<double>(std::max<size_t>(utterance.tokens.size(), 1));
  const double share = head.share.at(static_cast<double>(step)) / graph_.views();
  return reduction_ == Reduction::kMean ? share / tokens : share;
}

void SpeechGraph::feed(graph::Execution& execution, const MicroBatch& batch, int64_t step) const {
  execution.set_step(step);
  std::vector<const data::Utterance*> views;
  auto history = execution.input<int32_t>(history_).begin();
  auto keys = execution.utterance_keys().begin();
  for (const data::Utterance* utterance : batch.utterances) {
    for (int view = 0; view < graph_.views(); ++view) {
      views.push_back(utterance);
      *history++ = blank_;
      history = std::copy(utterance->tokens.begin(), utterance->tokens.end(), history);
      *keys++ = key_of_view(*utterance, view);
    }
  }
  input_.feed(execution, views);
  if (temperatures_)
    execution.set(temperatures_, std::vector(views.size(), contrastive_.gumbel_temperature(step)));
  std::vector<double> weights(views.size());
  for (const Head& head : heads_) {
    for (size_t i = 0; i < weights.size(); ++i) weights[i] = weight(head, *views[i], step);
    execution.set(head.weights, weights);
  }
}

std::vector<UtteranceLoss> SpeechGraph::losses(const graph::Execution& execution,
                                               const MicroBatch& batch) const {
  std::vector<UtteranceLoss> results(batch.utterances.size());
  for (const Head& head : heads_) {
    const std::vector<double> values = execution.value(head.losses);
    for (size_t view = 0; view < values.size(); ++view) {
      const size_t i = view / graph_.views();
      if (values[view] == std::numeric_limits<double>::infinity()) {
        results[i].aligned = false;
      } else {
        results[i].used = results[i].used || !head.only_regularizes;
        results[i].loss +=
            weight(head, *batch.utterances[i], execution.step().number) * values[view];
      }
    }
  }
  if (contrast_.tallies) score_contrast(execution, results);
  for (size_t i = 0; i < results.size() && reduction_ != Reduction::kSum; ++i) {
    const double volume = contrast_.tallies
                              ? results[i].contrast.frames
                              : static_cast<double>(batch.utterances[i]->tokens.size());
    results[i].divisor = reduction_ == Reduction::kMeanVolume ? volume : 1;
  }
  return results;
}

void SpeechGraph::score_contrast(const graph::Execution& execution,
                                 std::span<UtteranceLoss> results) const {
  const std::vector<double> tallies = execution.value(contrast_.tallies);
  const std::vector<double> unused = execution.value(contrast_.diversity);
  for (size_t i = 0; i < results.size(); ++i)
    results[i].contrast = {tallies[3 * i], tallies[3 * i + 1], tallies[3 * i + 2], unused[i]};
}

}  // namespace headroom::nn
