#include "data/sources/lhotse/cut_features.h"

#include <algorithm>
#include <cmath>

#include "data/sources/lhotse/feature_storage.h"

namespace headroom::data::lhotse {
namespace {

const Features& description_of(const Cut& cut) {
  const Cut& data = *cut.first_data();
  if (!data.features) {
    reject(kMissingFeatures, "the cut `{:.200}` has no features, or no recording. Add them.",
           data.id);
  }
  return *data.features;
}

StoredFeatures stored(std::vector<float> values, const Features& features, double duration) {
  return {std::move(values),    features.width, features.kind,
          features.frame_shift, duration,       features.sample_rate};
}

CutFeatures features_of_data(const Cut& cut, const Listing& listing) {
  const Features& features = description_of(cut);
  if (cut.start < features.start - 1e-3) {
    reject("bad field", "the cut starts at {} s, before its features at {} s. Correct it.",
           cut.start, features.start);
  }
  const int64_t first = features.frames_in(std::max(cut.start - features.start, 0.0));
  const int64_t count = features.frames_in(cut.duration);
  FeatureStorage storage = storage_of(features, cut.id, listing);
  fs::path needs = storage.needs;
  return {std::move(needs), [storage = std::move(storage), features, first, count,
                             duration = cut.duration](LilcomRounding& rounding) {
            Matrix matrix = storage.read(first, count, rounding);
            if (matrix.rows() == 0) {
              reject("offset past the end",
                     "the features in {} have no frames from {} on. Check the cut's times.",
                     storage.needs.string(), first);
            }
            if (matrix.columns != features.width) {
              reject_matrix(storage.needs.string(),
                            fmt::format("have {} bins, where the cut says {}", matrix.columns,
                                        features.width));
            }
            // Rounding both the start and the length up can leave the matrix one frame short.
            // Repeat the last frame, as Lhotse does.
            if (matrix.rows() == count - 1) {
              const Matrix last = matrix.slice(count - 2, 1);
              matrix.values.insert(matrix.values.end(), last.values.begin(), last.values.end());
            }
            return stored(std::move(matrix.values), features, duration);
          }};
}

struct FeatureTrack {
  std::optional<CutFeatures> features;  // None for padding.
  int64_t first_frame, frames;
  double padding_value;
  std::optional<double> snr;
  bool is_reference, is_muted;
};

double energy_of(const std::vector<float>& log_energies) {
  double energy = 0;
  for (const double value : log_energies) energy += std::exp(value);
  return energy;
}

// Mixes log energies by adding them in the linear domain, one track at a time.
std::vector<float> mix(const std::vector<FeatureTrack>& tracks, int64_t frames, int width,
                       LilcomRounding& rounding) {
  constexpr double kSilence = 1e-10;
  const auto values_of = [&](const FeatureTrack& track) {
    return track.features ? track.features->load(rounding).values : std::vector<float>();
  };
  std::vector<float> reference;
  for (const FeatureTrack& track : tracks) {
    if (track.is_reference) reference = values_of(track);
  }
  const double reference_energy = energy_of(reference);

  std::vector<double> sum(checked_values(frames, width, "the mix"));
  int64_t covered = 0;
  for (const FeatureTrack& track : tracks) {
    if (track.is_muted) continue;
    const std::vector<float> values = track.is_reference ? reference : values_of(track);
    const double gain = energy_gain(track.snr, reference_energy, energy_of(values));
    const int64_t first = track.first_frame * width;
    const int64_t end = std::min(
        first + (track.features ? std::ssize(values) : track.frames * width), std::ssize(sum));
    for (int64_t i = std::max<int64_t>(first, 0); i < end; ++i) {
      sum[i] += gain * std::exp(track.features ? values[i - first] : track.padding_value);
    }
    covered = std::max(covered, end);
    if (&track == &tracks.front()) continue;
    // Lhotse applies this floor after adding each track.
    for (double& energy : sum) energy = std::max(energy, kSilence);
  }
  if (frames > 1 && covered == (frames - 1) * width) {
    std::copy_n(sum.begin() + covered - width, width, sum.begin() + covered);
  }
  std::vector<float> mixed(sum.size());
  std::transform(sum.begin(), sum.end(), mixed.begin(), [&](double energy) {
    return static_cast<float>(std::log(std::max(energy, kSilence)));
  });
  return mixed;
}

CutFeatures features_of_mix(const Cut& cut, const Listing& listing) {
  const Features& like = description_of(cut);
  if (!cut.transforms.empty()) {
    refuse("this mix has transforms, which its features lack. Use data.prefer=audio.");
  }
  std::vector<FeatureTrack> tracks;
  fs::path needs;
  for (const Cut& part : cut.tracks) {
    FeatureTrack track{.first_frame = like.frames_in(part.offset) - like.frames_in(cut.start),
                       .frames = like.frames_in(part.duration),
                       .padding_value = part.padding_value,
                       .snr = part.snr,
                       .is_reference = part.is_reference,
                       .is_muted = part.is_muted};
    if (track.frames == 0) continue;
    if (part.first_data() != nullptr) {
      const Features& own = description_of(part);
      if (own.width != like.width || own.frame_shift != like.frame_shift || own.kind != like.kind) {
        reject("bad field", "the tracks' features are of different kinds. Compute them alike.");
      }
      track.features = features_of(part, listing);
      if (needs.empty()) needs = track.features->needs;
    }
    tracks.push_back(std::move(track));
  }
  return {needs, [tracks = std::move(tracks), like, duration = cut.duration](auto& rounding) {
            return stored(mix(tracks, like.frames_in(duration), like.width, rounding), like,
                          duration);
          }};
}

}  // namespace

CutFeatures features_of(const Cut& cut, const Listing& listing) {
  if (cut.duration > kMaxAudioSeconds) reject_as_too_long(fmt::format("the cut `{:.200}`", cut.id));
  if (description_of(cut).frames_in(cut.duration) == 0) {
    reject("audio too short", "the cut lasts less than one frame. Check its times, or remove it.");
  }
  return cut.kind == Cut::Kind::kMixed ? features_of_mix(cut, listing)
                                       : features_of_data(cut, listing);
}

}  // namespace headroom::data::lhotse
