#include "data/augment/augmenter.h"

#include <algorithm>
#include <cmath>

#include "data/audio/audio.h"
#include "data/augment/time_stretch.h"
#include "data/augment/trim.h"

namespace headroom::data {
namespace {

// Each effect has its own random key, so that enabling one does not change the others' choices.
enum Effect : uint8_t { kSpeed, kStretch, kGain, kNoise, kWhiteNoise, kSilence };
enum Counter : uint8_t { kWhether, kHowMuch };

constexpr double kRounding = 1e-9;

bool happens(const auto& effect, RandomKey key) { return key.uniform(kWhether) < effect.prob; }

double amount(const auto& range, RandomKey key) {
  return range.min + (range.max - range.min) * key.uniform(kHowMuch);
}

double rate_of(const RateChance& chance, RandomKey key) {
  if (!happens(chance, key)) return 1;
  if (chance.num_rates <= 0) return amount(chance, key);
  const double spacing = (chance.max - chance.min) / std::max(chance.num_rates - 1, 1);
  const double rate = chance.min + spacing * key.below(chance.num_rates, kHowMuch);
  return std::abs(rate - 1) < kRounding ? 1 : rate;
}

// The seconds before and after the audio.
std::pair<double, double> silence_of(const SilenceConfig& silence, RandomKey key) {
  if (!happens(silence, key)) return {0, 0};
  return {amount(silence.start, key), amount(silence.end, key.derive(0))};
}

}  // namespace

double draw_growth(const AugmentationConfig& config, double seconds, RandomKey key) {
  const auto [before, after] = silence_of(config.silence, key.derive(kSilence));
  return rate_of(config.speed, key.derive(kSpeed)) / rate_of(config.stretch, key.derive(kStretch)) +
         (before + after) / seconds;
}

Augmenter::Augmenter(AugmentationConfig config, const Corpus& corpus, const Corpus* noise,
                     std::vector<Measure> measures, uint64_t seed)
    : config_(std::move(config)),
      corpus_(corpus),
      measures_(std::move(measures)),
      key_(root_key(seed, RandomPurpose::kAugmentation)) {
  if (noise == nullptr) return;
  noise_.emplace(*noise);
  longest_noise_ = noise->longest_waveform();
}

Measure Augmenter::measure_of(int64_t index) const {
  return measures_.empty() ? Measure{static_cast<uint32_t>(corpus_.samples(index))}
                           : measures_[index];
}

int Augmenter::trimmed_frames(int64_t index) const {
  return static_cast<int>(corpus_.front_end().frames(measure_of(index).samples));
}

// If the drawn rates would leave too few frames for the transcript, they are moved towards 1: first
// the time-stretch rate, and then the speed rate.
Augmenter::Timing Augmenter::timing_of(const Draw& draw) const {
  const RandomKey key = key_.derive(draw.position);
  const Measure measure = measure_of(draw.index);
  const int64_t trimmed = measure.samples, least = measure.least_samples(corpus_.front_end());
  const int sample_rate = corpus_.front_end().sample_rate;

  auto rate =
      static_cast<int>(sample_rate * rate_of(config_.speed, key.derive(kSpeed)) + kRounding);
  double stretch = rate_of(config_.stretch, key.derive(kStretch));
  int64_t resampled = resampled_length(trimmed, sample_rate, rate);
  if (stretch > 1) stretch = std::clamp(static_cast<double>(resampled) / least, 1.0, stretch);
  if (stretched_length(resampled, stretch) < least) {
    const auto needed = static_cast<int64_t>(std::ceil(least * stretch));
    rate = static_cast<int>(ceil_div(needed * sample_rate, trimmed));
    resampled = resampled_length(trimmed, sample_rate, rate);
  }
  const auto [before, after] = silence_of(config_.silence, key.derive(kSilence));
  const int64_t samples =
      stretched_length(resampled, stretch) + samples_in(before + after, sample_rate);
  // A draw that would become too long for the model keeps its own pace.
  if (samples > corpus_.front_end().most_samples()) return {trimmed, sample_rate, 1, trimmed};
  return {trimmed, rate, stretch, samples, samples_in(before, sample_rate)};
}

void Augmenter::foretell(std::vector<Draw>& draws) const {
  const FrontEndConfig& front_end = corpus_.front_end();
  for (Draw& draw : draws) {
    const int64_t samples = timing_of(draw).samples;
    draw.frames = static_cast<int>(front_end.frames(samples));
    draw.seconds = static_cast<double>(samples) / front_end.sample_rate;
  }
}

void Augmenter::apply(const Draw& draw, std::vector<float>& samples) const {
  const Timing timing = timing_of(draw);
  if (timing.trimmed < std::ssize(samples)) {
    // Use the length that was measured earlier, even if rounding on this machine would trim to
    // another.
    const int64_t start = without_silence(samples, config_.trim).data() - samples.data();
    samples.erase(samples.begin(), samples.begin() + start);
    samples.resize(timing.trimmed);
  }
  samples = resample(std::move(samples), corpus_.front_end().sample_rate, timing.resampled_rate);
  if (timing.stretch != 1)
    samples = time_stretch(samples, timing.stretch, config_.stretch_fft_size);
  samples.insert(samples.begin(), timing.leading_zeros, 0.0F);
  samples.resize(timing.samples);

  const RandomKey visit = key_.derive(draw.position);
  if (const RandomKey key = visit.derive(kGain); happens(config_.gain, key))
    amplify(samples, amount(config_.gain, key));
  if (const RandomKey key = visit.derive(kNoise); noise_ && happens(config_.noise, key))
    noise_->add_to(samples, amount(config_.noise, key), config_.noise_max_gain_db, key.derive(0));
  // NeMo draws this level in whole decibels, excluding the upper bound.
  if (const RandomKey key = visit.derive(kWhiteNoise); happens(config_.white_noise, key))
    add_white_noise(samples, std::floor(amount(config_.white_noise, key)), key.derive(0));
}

}  // namespace headroom::data
