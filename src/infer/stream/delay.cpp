#include "infer/stream/delay.h"

#include <cmath>
#include <numeric>

namespace headroom::infer {
namespace {

// Speech is within so many decibels of the loudest frame, and so many above the noise.
constexpr double kSpeechRange = 30, kAboveNoise = 6;

template <class Number>
Number percentile(std::vector<Number> values, int percent) {
  const auto place = values.begin() + (std::ssize(values) - 1) * percent / 100;
  std::ranges::nth_element(values, place);
  return *place;
}

int64_t end_of_speech(const data::Utterance& utterance) {
  const int64_t bins = std::ssize(utterance.features) / utterance.frames;
  std::vector<double> decibels;
  for (auto frame = utterance.features.begin(); frame != utterance.features.end(); frame += bins) {
    const double energy = std::accumulate(frame, frame + bins, 0.0,
                                          [](double sum, double x) { return sum + std::exp(x); });
    decibels.push_back(10 * std::log10(energy));
  }
  const double peak = std::ranges::max(decibels);
  const double least =
      std::clamp(percentile(decibels, 10) + kAboveNoise, peak - kSpeechRange, peak);
  return decibels.rend() - std::find_if(decibels.rbegin(), decibels.rend(),
                                        [&](double level) { return level >= least; });
}

}  // namespace

std::optional<Delay> delay_of(const data::Utterance& utterance,
                              std::span<const nn::TimedLabel> labels,
                              std::span<const int64_t> emitted_at) {
  if (labels.empty()) return std::nullopt;
  Delay delay{emitted_at.back() - end_of_speech(utterance), 0, std::ssize(labels)};
  for (size_t i = 0; i < labels.size(); ++i) delay.waited += emitted_at[i] - labels[i].first;
  return delay;
}

void Delays::add(const Delay& delay) {
  after_speech_.push_back(delay.after_speech);
  waited_ += delay.waited;
  labels_ += delay.labels;
}

Json Delays::to_json() const {
  if (after_speech_.empty()) return nullptr;
  const auto in_ms = [&](int64_t frames) { return frame_ms_ * static_cast<double>(frames); };
  return {{"median", in_ms(percentile(after_speech_, 50))},
          {"p90", in_ms(percentile(after_speech_, 90))},
          {"mean_wait", in_ms(waited_) / static_cast<double>(labels_)}};
}

}  // namespace headroom::infer
