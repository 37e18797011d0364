#include "data/sources/lhotse/cut_audio.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/sources/audio_place.h"

namespace headroom::data::lhotse {
namespace {

// How many seconds of the recording make one second of audio after the transforms.
double speed_of(const std::vector<Transform>& transforms) {
  constexpr size_t kMostTransforms = 32;
  double speed = 1;
  for (auto transform = transforms.rbegin(); transform != transforms.rend(); ++transform) {
    if (transform->name == "Speed") {
      speed *= transform->factor;
    } else if (transform->name != "Volume" && transform->name != "Resample") {
      refuse(
          "the transform `{:.60}` is not known. Apply it with Lhotse's `save_audios` or `to_shar`, "
          "or read the cuts' features with data.prefer=features.",
          transform->name);
    }
    if (speed < 0.1 || speed > 10 || transforms.size() > kMostTransforms) {
      reject("bad field", "up to {} transforms may change the speed tenfold. Use fewer.",
             kMostTransforms);
    }
  }
  return speed;
}

void apply(const std::vector<Transform>& transforms, Audio& audio) {
  for (const Transform& transform : transforms) {
    if (transform.name == "Volume") {
      for (float& sample : audio.samples) sample *= static_cast<float>(transform.factor);
    } else if (transform.name == "Speed") {
      const auto as_if = static_cast<int>(std::lrint(audio.sample_rate * transform.factor));
      audio.samples = resample(std::move(audio.samples), as_if, audio.sample_rate);
    } else {
      audio.samples = resample(std::move(audio.samples), audio.sample_rate, transform.sample_rate);
      audio.sample_rate = transform.sample_rate;
    }
  }
}

AudioPlace place_of(const Recording::Part& part, const Cut& cut, const Listing& listing) {
  if (part.type == "file" || part.type == "url") return in_file(listing.source, part.source);
  if (part.type == "command") return from_command(listing.source, part.source);
  if (part.type != "shar" && part.type != "shar_ptr") {
    refuse("audio sources of the type `{:.60}` are not read. Save the audio as files.", part.type);
  }
  SharMember member = part.type == "shar"
                          ? shar_member(listing, "recording", cut.id, kMissingAudio)
                          : shar_member_at(listing.source, part.source, kMissingAudio);
  return in_bytes(member.tar, member.key, std::move(member.open));
}

std::vector<ChannelInput> inputs_of(const Cut& cut, const Recording& recording,
                                    const Listing& listing) {
  std::vector<ChannelInput> inputs;
  for (const Recording::Part& part : recording.parts) {
    std::vector<int> wanted;
    for (int index = 0; index < std::ssize(part.channels); ++index) {
      if (cut.channels.empty() ||
          std::count(cut.channels.begin(), cut.channels.end(), part.channels[index]) > 0) {
        wanted.push_back(index);
      }
    }
    if (wanted.size() > 1 && wanted.size() == part.channels.size()) {
      inputs.push_back(
          {place_of(part, cut, listing), std::nullopt, static_cast<int>(wanted.size())});
    } else {
      for (const int index : wanted) inputs.push_back({place_of(part, cut, listing), index});
    }
  }
  if (inputs.empty()) reject("bad field", "the recording lacks the cut's channel. Correct it.");
  return inputs;
}

void add_to(std::vector<float>& sum, const std::vector<float>& samples, int64_t offset,
            float gain) {
  const int64_t end = std::min(std::ssize(sum), offset + std::ssize(samples));
  for (int64_t n = std::max<int64_t>(offset, 0); n < end; ++n) sum[n] += gain * samples[n - offset];
}

CutAudio audio_of_data(const Cut& cut, const Listing& listing) {
  if (!cut.recording) reject(kMissingAudio, "the cut `{:.200}` has no recording. Add it.", cut.id);
  const std::vector<Transform>& transforms = cut.recording->transforms;
  const double speed = speed_of(transforms);
  const AudioSpan span{
      .offset = cut.start * speed, .duration = cut.duration * speed, .exact = true};
  const AudioPlace place = averaged(inputs_of(cut, *cut.recording, listing));
  return {place.needs,
          [place, span, transforms, duration = cut.duration](AudioReader& reader) {
            Audio audio = place.read(reader, span);
            if (transforms.empty()) return audio;
            apply(transforms, audio);
            // Each transform rounds the length.
            if (!audio.ended_early) audio.samples.resize(samples_in(duration, audio.sample_rate));
            return audio;
          },
          transforms.empty() ? place.as_plain(span) : std::nullopt};
}

double mean_square(const std::vector<float>& samples) {
  const double sum = std::inner_product(samples.begin(), samples.end(), samples.begin(), 0.0);
  return sum / static_cast<double>(std::max<size_t>(samples.size(), 1));
}

struct Track {
  CutAudio audio;
  double offset;
  std::optional<double> snr;
  bool is_reference, is_muted;
};

// The SNR reference, if there is one, must be the first track.
void mix_into(Audio& mix, double start, const std::vector<Track>& tracks, AudioReader& reader) {
  double reference_energy = 0;
  for (const Track& track : tracks) {
    Audio audio = track.audio.make(reader);
    audio.samples = resample(std::move(audio.samples), audio.sample_rate, mix.sample_rate);
    const double energy = mean_square(audio.samples);
    if (track.is_reference) reference_energy = energy;
    if (track.is_muted) continue;
    mix.averaged |= audio.averaged;
    mix.ended_early |= audio.ended_early;
    if (audio.repair != nullptr) mix.repair = audio.repair;
    add_to(mix.samples, audio.samples,
           samples_in(track.offset, mix.sample_rate) - samples_in(start, mix.sample_rate),
           static_cast<float>(std::sqrt(energy_gain(track.snr, reference_energy, energy))));
  }
}

CutAudio audio_of_mix(const Cut& cut, const Listing& listing) {
  if (speed_of(cut.transforms) != 1) {
    refuse("a change of speed on a whole mix is not read. Apply it with Lhotse's `save_audios`.");
  }
  std::vector<Track> tracks;
  for (const Cut& track : cut.tracks) {
    if (track.first_data() == nullptr || track.duration == 0) continue;
    tracks.insert(
        track.is_reference ? tracks.begin() : tracks.end(),
        {audio_of(track, listing), track.offset, track.snr, track.is_reference, track.is_muted});
  }
  const std::optional<Recording>& first = cut.first_data()->recording;
  if (tracks.empty() || !first) reject("empty audio", "this mix has no audio. Remove it.");
  fs::path needs = tracks.front().audio.needs;
  return {std::move(needs),
          [tracks = std::move(tracks), rate = first->sample_rate, start = cut.start,
           duration = cut.duration, transforms = cut.transforms](AudioReader& reader) {
            Audio mix{std::vector<float>(samples_in(duration, rate)), rate};
            mix_into(mix, start, tracks, reader);
            apply(transforms, mix);
            return mix;
          }};
}

}  // namespace

CutAudio audio_of(const Cut& cut, const Listing& listing) {
  if (cut.duration > kMaxAudioSeconds) reject_as_too_long(fmt::format("the cut `{:.200}`", cut.id));
  CutAudio audio =
      cut.kind == Cut::Kind::kMixed ? audio_of_mix(cut, listing) : audio_of_data(cut, listing);
  audio.make = [make = std::move(audio.make), id = cut.id](AudioReader& reader) {
    Audio made = make(reader);
    check_samples(made.samples, fmt::format("the cut `{:.200}`", id));
    return made;
  };
  return audio;
}

}  // namespace headroom::data::lhotse
