#include "data/augment/config.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/error.h"

namespace headroom::data {
namespace {

constexpr Range kRates = {0.1, 10};
constexpr Range kDecibels = {-200, 200};
constexpr const char* kNoiseKey = "augment.noise.manifest_path";
constexpr const char* kSilenceKeys = "augment.silence.";

// The keys of a Chance: NAME.prob, NAME.min_AMOUNT and NAME.max_AMOUNT.
template <class SomeChance>
struct Section {
  SomeChance* chance;
  std::string name, amount;
  Range range;
  std::string effect, meaning;

  std::string key(std::string_view field) const {
    return fmt::format("augment.{}.{}", name, field);
  }
};

template <class SomeChance, class Config>
std::array<Section<SomeChance>, 5> sections_of(Config& config) {
  return {
      {{&config.speed, "speed", "speed_rate", kRates, "are resampled, which changes the pitch",
        "rate, which multiplies the length"},
       {&config.stretch, "time_stretch", "speed_rate", kRates, "are stretched at their pitch",
        "rate, which divides the length"},
       {&config.gain, "gain", "gain_dbfs", kDecibels, "are made louder or softer", "gain, in dB"},
       {&config.noise, "noise", "snr_db", kDecibels, "get recorded noise", "SNR, in dB"},
       {&config.white_noise, "white_noise", "level", kDecibels, "get white noise",
        "level, in dB of full scale"}}};
}

void require_prob(const std::string& section, const Settings& given) {
  const auto first = std::ranges::find_if(given, [&](const Setting& setting) {
    return setting.key.starts_with(section) && !setting.values.empty();
  });
  if (first == given.end() || std::ranges::count(given, section + "prob", &Setting::key) > 0)
    return;
  refuse("{}: {} does nothing without {}prob. Set that too: 1 is every utterance.", first->origin,
         first->key, section);
}

void require_order(std::string_view section, std::string_view amount, double min, double max) {
  if (min > max)
    refuse("{0}min_{1} is {2}, which is above {0}max_{1}, {3}. Put the lower value first.", section,
           amount, min, max);
}

}  // namespace

void AugmentationConfig::declare(Schema& schema) {
  schema.add("augment.trim_silence", trim_silence, "Cut silence off both ends, in training");
  schema.add("augment.trim_top_db", trim.top_db, {1, 200},
             "A frame so far below the loudest is silence");
  schema.add("augment.trim_frame_length", trim.frame_length, {1, 1 << 20}, "Samples in that frame");
  schema.add("augment.trim_hop_length", trim.hop_length, {1, 1 << 20}, "Samples to the next");
  for (const auto& section : sections_of<Chance>(*this)) {
    Chance& chance = *section.chance;
    schema.add(section.key("prob"), chance.prob, {0, 1}, "Share of visits that " + section.effect);
    schema.add(section.key("min_" + section.amount), chance.min, section.range,
               "The lowest " + section.meaning);
    schema.add(section.key("max_" + section.amount), chance.max, section.range, "The highest");
  }
  constexpr Range kRateCounts = {-1e6, 1e6};
  constexpr const char* kRateCountHelp = "Evenly spaced rates to draw from; -1 is any in the range";
  schema.add("augment.speed.num_rates", speed.num_rates, kRateCounts, kRateCountHelp);
  schema.add("augment.time_stretch.num_rates", stretch.num_rates, kRateCounts, kRateCountHelp);
  schema.add("augment.time_stretch.n_fft", stretch_fft_size, {16, 16384},
             "Samples in the vocoder's frame; twice as many for a rate below 1");
  schema.add(kNoiseKey, noise_data, "Recordings of noise: sources, or stores of waveforms");
  schema.add("augment.noise.max_gain_db", noise_max_gain_db, {-300, 300},
             "Most by which a recording of noise is amplified");
  constexpr Range kSeconds = {0, 60};
  schema.add("augment.silence.prob", silence.prob, {0, 1},
             "Share of visits that are padded with zeros");
  schema.add("augment.silence.min_start_silence_secs", silence.start.min, kSeconds,
             "The fewest seconds before the audio");
  schema.add("augment.silence.max_start_silence_secs", silence.start.max, kSeconds,
             "The most seconds before the audio");
  schema.add("augment.silence.min_end_silence_secs", silence.end.min, kSeconds,
             "The fewest seconds after the audio");
  schema.add("augment.silence.max_end_silence_secs", silence.end.max, kSeconds,
             "The most seconds after the audio");
}

void AugmentationConfig::validate(const Settings& given) const {
  for (const auto& section : sections_of<const Chance>(*this)) {
    require_prob(section.key(""), given);
    require_order(section.key(""), section.amount, section.chance->min, section.chance->max);
  }
  require_prob(kSilenceKeys, given);
  require_order(kSilenceKeys, "start_silence_secs", silence.start.min, silence.start.max);
  require_order(kSilenceKeys, "end_silence_secs", silence.end.min, silence.end.max);
  if (stretch_fft_size % 2 != 0)
    refuse("augment.time_stretch.n_fft is {}. Make it even, as 512 is.", stretch_fft_size);
  if (noise.prob > 0 && noise_data.empty())
    refuse("augment.noise.prob is {}, but there is no noise. Add {}=DATA.", noise.prob, kNoiseKey);
}

bool AugmentationConfig::enabled() const {
  const auto sections = sections_of<const Chance>(*this);
  return trim_silence || silence.prob > 0 ||
         std::any_of(sections.begin(), sections.end(),
                     [](const auto& section) { return section.chance->prob > 0; });
}

bool AugmentationConfig::can_shorten() const {
  return trim_silence || (speed.prob > 0 && speed.min < 1) || (stretch.prob > 0 && stretch.max > 1);
}

double AugmentationConfig::growth() const {
  return (speed.prob > 0 ? std::max(speed.max, 1.0) : 1) /
         (stretch.prob > 0 ? std::min(stretch.min, 1.0) : 1);
}

// The path of the noise data does not count: the noise is identified by its contents, so it may be
// moved.
bool AugmentationConfig::decides(std::string_view key) {
  const Settings own = settings_of(AugmentationConfig{});
  return !key.starts_with(kNoiseKey) &&
         std::any_of(own.begin(), own.end(),
                     [&](const Setting& setting) { return key.starts_with(setting.key); });
}

}  // namespace headroom::data
