#include "data/sources/lhotse/cut.h"

#include <algorithm>
#include <cmath>

#include "base/bad_input.h"
#include "data/audio/audio.h"

namespace headroom::data::lhotse {
namespace {

constexpr double kLongestRecording = 1e8;

double time_of(const Fields& fields, const char* key, double lowest = 0) {
  return required(
      fields.number(key, lowest, kLongestRecording,
                    lowest < 0 ? "a number of seconds" : "a number of seconds, 0 or more"),
      key);
}

int rate_of(const Fields& fields, const char* key) {
  const auto rate = fields.number(key, kMinSampleRate, kMaxSampleRate, "a rate from 1 to 384 kHz");
  return static_cast<int>(required(rate, key));
}

std::string text_of(const Fields& fields, const char* key) {
  return required(fields.text(key), key);
}

std::vector<Transform> transforms_of(const Fields& owner) {
  std::vector<Transform> transforms;
  for (const Fields& fields : owner.objects("transforms")) {
    Transform& transform = transforms.emplace_back(Transform{text_of(fields, "name")});
    const auto arguments = [&] { return required(fields.object("kwargs"), "kwargs"); };
    if (transform.name == "Speed" || transform.name == "Tempo") {
      transform.factor = required(arguments().number("factor", 0.1, 10, "0.1 to 10"), "factor");
    } else if (transform.name == "Volume") {
      transform.factor = required(arguments().number("factor", 0, 1000, "0 to 1000"), "factor");
    } else if (transform.name == "Resample") {
      transform.sample_rate = rate_of(arguments(), "target_sampling_rate");
    }
  }
  return transforms;
}

Recording recording_of(const Fields& fields) {
  Recording recording{.sample_rate = rate_of(fields, "sampling_rate"),
                      .duration = time_of(fields, "duration"),
                      .transforms = transforms_of(fields)};
  for (const Fields& part : fields.objects("sources")) {
    recording.parts.push_back(
        {text_of(part, "type"), text_of(part, "source"), part.channels("channels")});
  }
  if (recording.parts.empty()) reject_as_absent("sources");
  return recording;
}

Features features_of(const Fields& fields) {
  const auto width = fields.number("num_features", 1, 1e6, "the number of bins");
  const auto shift = fields.number("frame_shift", 1e-3, 1, "seconds, such as 0.01");
  return {.kind = text_of(fields, "type"),
          .storage_type = text_of(fields, "storage_type"),
          .path = text_of(fields, "storage_path"),
          .key = text_of(fields, "storage_key"),
          .width = static_cast<int>(required(width, "num_features")),
          .sample_rate = rate_of(fields, "sampling_rate"),
          .frame_shift = required(shift, "frame_shift"),
          .start = time_of(fields, "start"),
          .duration = time_of(fields, "duration")};
}

void read_data(const Fields& fields, Cut& cut) {
  cut.start = time_of(fields, "start");
  cut.duration = time_of(fields, "duration");
  cut.channels = fields.channels("channel");
  if (const auto recording = fields.object("recording")) cut.recording = recording_of(*recording);
  if (const auto features = fields.object("features")) cut.features = features_of(*features);
  for (const Fields& each : fields.objects("supervisions")) {
    cut.supervisions.push_back({each.text("id").value_or(cut.id), each.text("text"),
                                time_of(each, "start", -kLongestRecording),
                                time_of(each, "duration"), each.channels("channel"),
                                each.as_written("language"), each});
  }
  if (!cut.recording || !cut.features) return;
  // Shar resets every cut's start to 0. If it stored only one of the audio and the features, the
  // other may refer to a different span, and is dropped if the durations differ.
  const bool stored_audio = cut.recording->parts.front().type.starts_with("shar");
  const bool stored_features = cut.features->storage_type.starts_with("shar");
  if (stored_audio != stored_features &&
      std::abs(cut.recording->duration - cut.features->duration) > 1e-3) {
    stored_audio ? cut.features.reset() : cut.recording.reset();
  }
}

void read_mix(const Fields& fields, Cut& cut) {
  for (const Fields& each : fields.objects("tracks")) {
    const Fields inner = required(each.object("cut"), "cut");
    Cut track(inner, each.text("type").value_or(inner.text("type").value_or("")));
    track.offset = each.has("offset") ? time_of(each, "offset") : 0;
    track.snr = each.number("snr", -200, 200, "a number of decibels");
    track.is_reference = each.is_true("is_snr_reference");
    track.is_muted = each.is_true("mute");
    cut.tracks.push_back(std::move(track));
  }
  if (cut.tracks.empty()) reject_as_absent("tracks");
  const auto first = cut.tracks.begin(), last = cut.tracks.end();
  auto reference = std::find_if(first, last, [](const Cut& track) { return track.is_reference; });
  if (reference == last) {
    reference = std::find_if(first, last, [](const Cut& track) {
      return track.kind != Cut::Kind::kPadding && !track.snr;
    });
  }
  const bool all_muted = std::all_of(first, last, [](const Cut& track) { return track.is_muted; });
  for (auto track = first; track != last; ++track) {
    track->is_reference = track == reference;
    track->is_muted &= !all_muted;
    if (track->is_muted) continue;
    cut.duration = std::max(cut.duration, track->offset + track->duration);
    for (Supervision& supervision : std::exchange(track->supervisions, {})) {
      supervision.start += track->offset;
      cut.supervisions.push_back(std::move(supervision));
    }
  }
  std::erase_if(cut.tracks, [](const Cut& track) { return track.is_muted && !track.is_reference; });
  cut.transforms = transforms_of(fields);
}

}  // namespace

int64_t Features::frames_in(double seconds) const {
  const int64_t hop = std::llrint(frame_shift * sample_rate);  // Python rounds halves to even.
  return (std::llrint(seconds * sample_rate) + hop / 2) / hop;
}

Cut::Cut(const Fields& fields, const std::string& type) : id(text_of(fields, "id")) {
  if (type == "MonoCut" || type == "MultiCut" || type == "Cut") {
    read_data(fields, *this);
  } else if (type == "MixedCut") {
    kind = Kind::kMixed;
    read_mix(fields, *this);
  } else if (type == "PaddingCut") {
    kind = Kind::kPadding;
    duration = time_of(fields, "duration");
    padding_value = fields.number("feat_value", -1e4, 50, "a log energy").value_or(std::log(1e-10));
  } else if (type.empty()) {
    reject_as_absent("type");
  } else {
    refuse("cuts of the type `{:.60}` are not read. Leave them out.", type);
  }
  std::stable_sort(supervisions.begin(), supervisions.end(),
                   [](const Supervision& a, const Supervision& b) { return a.start < b.start; });
}

const Cut* Cut::first_data() const {
  if (kind == Kind::kData) return this;
  for (const Cut& track : tracks) {
    if (const Cut* data = track.first_data()) return data;
  }
  return nullptr;
}

double energy_gain(std::optional<double> snr, double reference_energy, double own_energy) {
  if (!snr || reference_energy <= 0 || own_energy <= 0) return 1;
  return reference_energy * std::pow(10, -*snr / 10) / own_energy;
}

}  // namespace headroom::data::lhotse
