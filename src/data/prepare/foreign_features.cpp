#include "data/prepare/foreign_features.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/log.h"
#include "base/text.h"

namespace headroom::data {
namespace {

constexpr double kUsualShift = 0.01, kUsualWindow = 0.025;

// `config`, changed to what the source says.
FrontEndConfig as_stated(FrontEndConfig config, const StoredFeatures& features,
                         const Entry& entry) {
  // These are Lhotse's names for its own fbank, torchaudio's and kaldifeat's. A Kaldi folder names
  // no kind.
  const std::string& kind = features.kind;
  if (!kind.empty() && kind != "kaldi-fbank" && kind != "fbank" && kind != "kaldifeat-fbank") {
    refuse(
        "{}:{}: these features are of the kind `{:.60}`, and headroom takes only Kaldi's fbank. "
        "Prepare the data from its audio, with data.prefer=audio.",
        entry.file, entry.line, kind);
  }
  config.kind = FrontEndConfig::Kind::kFbank;
  config.mel_bins = features.width;
  if (features.sample_rate > 0) config.sample_rate = features.sample_rate;
  // Toolkits round a shift such as 220.5 samples either way.
  const double hop = std::min(features.frame_shift * config.sample_rate, 1e9);
  if (hop > 0 && std::abs(hop - config.hop) > 0.75) config.hop = static_cast<int>(hop + 0.25);
  return config;
}

// The median absolute difference between the stored log energies and those that `config` computes
// from the audio. Returns nullopt if the audio is unavailable.
std::optional<double> distance_to_audio(FrontEndConfig config, const StoredFeatures& features,
                                        const Entry& entry) {
  if (!entry.original_audio) return std::nullopt;
  Audio audio;
  try {
    AudioReader reader;
    audio = entry.original_audio(reader);
  } catch (const Error& error) {
    if (error.status() != ExitStatus::kRefused) throw;
    return std::nullopt;
  }
  config.normalize = FrontEndConfig::Normalization::kNone;
  const std::vector<float> samples =
      resample(std::move(audio.samples), audio.sample_rate, config.sample_rate);
  if (config.frames(std::ssize(samples)) == 0) return std::nullopt;
  const std::vector<float> own = FrontEnd(config)(samples);
  // The quieter half is left out: there, dither and the resampler decide the values.
  std::vector<std::pair<float, float>> by_loudness;
  for (size_t i = 0; i < std::min(own.size(), features.values.size()); ++i)
    by_loudness.emplace_back(own[i], std::abs(own[i] - features.values[i]));
  std::ranges::sort(by_loudness);
  std::vector<float> distances;
  for (size_t i = by_loudness.size() / 2; i < by_loudness.size(); ++i)
    distances.push_back(by_loudness[i].second);
  const auto median = distances.begin() + std::ssize(distances) / 2;
  std::ranges::nth_element(distances, median);
  return *median;
}

}  // namespace

int64_t frames_of(const StoredFeatures& features) {
  return std::ssize(features.values) / features.width;
}

double seconds_of(const StoredFeatures& features) {
  if (features.duration > 0) return features.duration;
  return static_cast<double>(frames_of(features)) *
         (features.frame_shift > 0 ? features.frame_shift : kUsualShift);
}

int64_t stated_samples(const StoredFeatures& features, int sample_rate) {
  return std::llround(std::min<double>(seconds_of(features), kMaxAudioSeconds) * sample_rate);
}

void require_usable(const StoredFeatures& features, const Entry& entry) {
  const auto bad = std::find_if_not(features.values.begin(), features.values.end(),
                                    [](float value) { return std::isfinite(value); });
  if (bad != features.values.end()) {
    reject("non-finite features", "the features from {} hold {} in frame {}. Compute them again.",
           entry.audio.path.string(), *bad, (bad - features.values.begin()) / features.width);
  }
  if (seconds_of(features) > kMaxAudioSeconds) {
    reject("audio too long", "an utterance may last {} hours, and this one is longer. Cut it.",
           kMaxAudioSeconds / 3600);
  }
}

void require_made_by(const FrontEndConfig& config, const StoredFeatures& features,
                     const Entry& entry) {
  const FrontEndConfig stated = as_stated(config, features, entry);
  if (stated == config) return;
  refuse(
      "{}:{}: these stored features do not suit the model (source -> model): {}. Give the model "
      "the features' settings, or prepare the data from its audio, with data.prefer=audio.",
      entry.file, entry.line, join(differences(settings_of(stated), settings_of(config)), "; "));
}

void check_against_audio(const FrontEndConfig& config, const StoredFeatures& features,
                         const Entry& entry) {
  constexpr double kMostDistance = 0.25;  // Lossy compression causes about a tenth of this.
  if (!std::ranges::all_of(features.values, [](float value) { return std::isfinite(value); }))
    return;
  constexpr std::string_view kKaldisKeys =
      "features.fbank.sample_scale=32768 features.fbank.high_hz=0 features.fbank.snip_edges=true";
  const std::optional<double> distance = distance_to_audio(config, features, entry);
  if (distance && *distance > kMostDistance) {
    refuse(
        "{}:{}: the config gives other features of this entry's audio than the stored ones, by "
        "{:.2g} in the logarithm, so a model that learned from these would fail on audio. Give the "
        "settings that made them (Kaldi's are {}), or set data.prefer=audio.",
        entry.file, entry.line, *distance, kKaldisKeys);
  }
  if (!distance && features.kind.empty() && config.fbank.sample_scale != kKaldiFbank.sample_scale) {
    log::warn(
        "{} holds Kaldi's features, but the config is not its usual front end ({}), and there is "
        "no audio to check it with",
        entry.file, kKaldisKeys);
  }
}

FrontEndConfig likely_front_end(const StoredFeatures& features, const Entry& entry) {
  FrontEndConfig config{.dither = 0, .normalize = FrontEndConfig::Normalization::kNone};
  if (features.sample_rate > 0) config.sample_rate = features.sample_rate;
  config.hop = static_cast<int>(kUsualShift * config.sample_rate);
  config.window = static_cast<int>(kUsualWindow * config.sample_rate);
  config.fft_size = static_cast<int>(std::bit_ceil(static_cast<unsigned>(config.window)));
  config = as_stated(config, features, entry);
  if (features.kind.empty()) config.fbank = kKaldiFbank;
  // Pass the config through the schema, which checks the source's values against the keys' ranges.
  Settings settings = settings_of(config);
  for (Setting& setting : settings) setting.origin = fmt::format("{}:{}", entry.file, entry.line);
  return configured<FrontEndConfig>(settings);
}

}  // namespace headroom::data
