#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/sources/fields.h"

// What Lhotse's manifests say. Times are in seconds, after any transforms.
namespace headroom::data::lhotse {

struct Transform {
  std::string name;
  double factor = 1;    // For Speed, Tempo and Volume.
  int sample_rate = 0;  // The target rate of Resample.
};

struct Recording {
  struct Part {
    std::string type, source;
    std::vector<int> channels;  // The recording's channel number for each channel of the file.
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
  // `start` is relative to the cut's start. A supervision may extend outside its cut.
  double start = 0, duration = 0;
  std::vector<int> channels;
  std::string language;
  std::optional<Fields> fields;
};

struct Cut {
  enum class Kind { kData, kPadding, kMixed };

  // Throws a BadInput for a malformed cut, and refuses an unknown type of cut.
  Cut(const Fields& fields, const std::string& type);

  // The first cut of Kind::kData among this cut and its nested tracks, or null if there is none.
  const Cut* first_data() const;

  Kind kind = Kind::kData;
  std::string id;
  double start = 0, duration = 0;
  // Sorted by start. A mix holds its tracks' supervisions, and the tracks hold none.
  std::vector<Supervision> supervisions;

  std::vector<int> channels;
  std::optional<Recording> recording;
  std::optional<Features> features;

  double padding_value = 0;  // The log energy that fills a padding cut's features.

  // The tracks of a mix. Muted tracks are left out, except for the SNR reference.
  std::vector<Cut> tracks;
  std::vector<Transform> transforms;

  // The remaining fields apply when this cut is a track of a mix.
  double offset = 0;
  std::optional<double> snr;  // In dB below the reference.
  bool is_reference = false, is_muted = false;
};

// The factor on a track's energy that brings it to its SNR.
double energy_gain(std::optional<double> snr, double reference_energy, double own_energy);

}  // namespace headroom::data::lhotse
