#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/sources/fields.h"

// What Lhotse's manifests say. Times are in seconds, after any transforms.
namespace headroom::data::lhotse {

struct Transform {
  std::string name;
  double factor = 1;    // Of Speed, Tempo and Volume.
  int sample_rate = 0;  // That Resample gives.
};

struct Recording {
  struct Part {
    std::string type, source;
    std::vector<int> channels;  // The recording's numbers for those of the file, in order.
  };

  std::vector<Part> parts;
  int sample_rate = 0;
  double duration = 0;
  std::vector<Transform> transforms;
};

struct Features {
  std::string kind, storage_type, path, key;
  int width = 0, sample_rate = 0;
  double frame_shift = 0, start = 0, duration = 0;

  int64_t frames_in(double seconds) const;
};

struct Supervision {
  std::string id;
  std::optional<std::string> text;
  double start = 0, duration = 0;  // From the cut's start. It may reach outside the cut.
  std::vector<int> channels;
};

struct Cut {
  enum class Kind { kData, kPadding, kMixed };

  // Throws a BadInput, and refuses a type that is not known.
  Cut(const Fields& fields, const std::string& type);

  // The first that is no mix or padding; null if there is none.
  const Cut* first_data() const;

  Kind kind = Kind::kData;
  std::string id;
  double start = 0, duration = 0;
  std::vector<Supervision> supervisions;  // By their starts. A mix has taken those of its tracks.

  std::vector<int> channels;
  std::optional<Recording> recording;
  std::optional<Features> features;

  double padding_value = 0;  // As a feature.

  std::vector<Cut> tracks;  // Of a mix, without the muted ones that are no reference.
  std::vector<Transform> transforms;

  // Its part in a mix.
  double offset = 0;
  std::optional<double> snr;  // In dB below the reference.
  bool is_reference = false, is_muted = false;
};

// The factor on a track's energy that brings it to its SNR.
double energy_gain(std::optional<double> snr, double reference_energy, double own_energy);

}  // namespace headroom::data::lhotse
