#include "data/prepare/conversion.h"

#include <algorithm>

#include "data/prepare/foreign_features.h"

namespace headroom::data {

Conversion::Conversion(const std::optional<FrontEndConfig>& front_end) {
  if (front_end) front_end_.emplace(*front_end);
}

void Conversion::operator()(Content content, ReadEntry& into) const {
  if (auto* audio = std::get_if<Audio>(&content)) return convert_audio(std::move(*audio), into);
  convert_features(std::move(std::get<StoredFeatures>(content)), into);
}

void Conversion::convert_audio(Audio audio, ReadEntry& into) const {
  const FrontEndConfig config = front_end_ ? front_end_->config() : FrontEndConfig{};
  const int64_t samples = std::ssize(audio.samples);
  into.length = {static_cast<uint32_t>(samples), static_cast<uint32_t>(audio.sample_rate)};
  if (config.frames(resampled_length(samples, audio.sample_rate, config.sample_rate)) == 0) {
    reject("audio too short",
           "the audio from {} lasts {:.4f} s, less than one frame. Check its times, or remove it.",
           into.entry.audio.path.string(), into.length.seconds());
  }
  into.values = std::move(audio.samples);
  if (!front_end_) return;

  if (audio.sample_rate != config.sample_rate) {
    into.remarks.push_back(
        fmt::format("had a rate of {} Hz, resampled to {}", audio.sample_rate, config.sample_rate));
  }
  into.values =
      (*front_end_)(resample(std::move(into.values), audio.sample_rate, config.sample_rate));
}

void Conversion::convert_features(StoredFeatures features, ReadEntry& into) const {
  const Entry& entry = into.entry;
  if (!front_end_) {
    refuse(
        "{}:{}: this entry has features and others have audio, so no waveforms can be stored. Give "
        "--config with the features' settings, or data.prefer=audio.",
        entry.file, entry.line);
  }
  const FrontEndConfig& config = front_end_->config();
  require_made_by(config, features, entry);
  require_usable(features, entry);

  // A store derives an utterance's frames from its length, so the two must agree.
  const int64_t frames = frames_of(features);
  const int64_t stated =
      features.duration > 0 ? stated_samples(features, config.sample_rate) : frames * config.hop;
  const int64_t samples =
      std::clamp(stated, config.samples_for(frames), config.samples_for(frames + 1) - 1);
  if (samples > int64_t{kMaxAudioSeconds} * config.sample_rate ||
      (features.duration > 0 &&
       std::abs(samples - stated) > config.window + stated / 20 + config.hop)) {
    reject("bad features",
           "the features have {} frames, and {:.2f} s would give {} with features.hop={}. Check "
           "the duration and the frame shift.",
           frames, seconds_of(features), config.frames(stated), config.hop);
  }
  if (features.duration > 0 && samples != stated) {
    into.remarks.emplace_back(
        "had features of another length than their duration gives; check "
        "features.fbank.snip_edges");
  }
  into.length = {static_cast<uint32_t>(samples), static_cast<uint32_t>(config.sample_rate)};
  into.values = std::move(features.values);
  front_end_->normalize(into.values);
}

}  // namespace headroom::data
