#include "nn/feature_input.h"

#include <algorithm>

#include "data/features/mel_filters.h"
#include "ops/nn/filter_bank.h"

namespace headroom::nn {
namespace {

using data::FrontEndConfig;
using graph::Element;

constexpr int kLargestFft = 2048;

ops::FilterBank::Normalization normalization_of(const FrontEndConfig& config) {
  using enum ops::FilterBank::Normalization;
  if (config.normalize == FrontEndConfig::Normalization::kNone) return kNone;
  return config.normalize == FrontEndConfig::Normalization::kPerFeature ? kPerFeature
                                                                        : kAllFeatures;
}

ops::FilterBank bank_of(const FrontEndConfig& config) {
  ops::FilterBank bank{.framing = {config.window, config.hop, config.origin(),
                                   config.kind == FrontEndConfig::Kind::kFbank,
                                   config.fbank.remove_dc, static_cast<float>(config.preemphasis)},
                       .fft_size = config.fft_size,
                       .dither = static_cast<float>(config.dither),
                       .window = data::scaled_window(config),
                       .starts = {0},
                       .energy_guard = config.energy_guard(),
                       .least_energy = config.least_energy(),
                       .normalization = normalization_of(config),
                       .deviation_guard = FrontEndConfig::kDeviationGuard};
  for (const data::MelFilter& filter : data::mel_filters(config)) {
    bank.first_bins.push_back(filter.first_bin);
    bank.weights.insert(bank.weights.end(), filter.weights.begin(), filter.weights.end());
    bank.starts.push_back(static_cast<int32_t>(bank.weights.size()));
  }
  return bank;
}

}  // namespace

bool FeatureInput::can_compute(const FrontEndConfig& front_end) {
  using enum FrontEndConfig::Kind;
  return (front_end.kind == kLogMel || front_end.kind == kFbank) &&
         front_end.fft_size <= kLargestFft;
}

FeatureInput::FeatureInput(graph::Graph& graph, int mel_bins,
                           const std::optional<FrontEndConfig>& front_end)
    : frame_size_(front_end ? front_end->hop : mel_bins) {
  const graph::Axis frames = graph.input_axis();
  if (!front_end) {
    features_ = graph.input({frames, mel_bins, 1, Element::kFloat});
    return;
  }
  // Room for the most samples that give so many frames, so that memory depends on frames alone.
  const graph::Axis room = graph.storage_axis(graph::AffineLength{
      .base = frames, .scale = front_end->hop, .offset = front_end->samples_for(1) - 1});
  samples_ = graph.input({.axis = room, .element = Element::kFloat});
  clips_ = graph.input({graph::Graph::utterances(), ops::kClipWidth, 1, Element::kInt32});
  features_ = ops::filter_bank(samples_, clips_, frames, bank_of(*front_end));
}

void FeatureInput::feed(graph::Execution& execution,
                        std::span<const data::Utterance* const> utterances) const {
  if (!takes_samples()) {
    auto features = execution.input<float>(features_).begin();
    for (const data::Utterance* utterance : utterances)
      features = std::copy_n(utterance->features.begin(),
                             int64_t{utterance->frames} * features_.width(), features);
    return;
  }
  const graph::Sizes& sizes = execution.layout().sizes();
  for (int i = 0; i < std::ssize(utterances); ++i) {
    const std::vector<float>& samples = utterances[i]->samples;
    if (samples.empty() || std::ssize(samples) > sizes.length(samples_.axis(), i))
      throw std::logic_error("an utterance's samples do not match its frames");
    std::ranges::copy(samples,
                      execution.input<float>(samples_).begin() + sizes.offsets(samples_.axis())[i]);
    const uint64_t key = utterances[i]->dither.state;
    execution.input<kernels::Clip>(clips_)[i] = {static_cast<int32_t>(samples.size()),
                                                 static_cast<uint32_t>(key),
                                                 static_cast<uint32_t>(key >> 32)};
  }
}

}  // namespace headroom::nn
