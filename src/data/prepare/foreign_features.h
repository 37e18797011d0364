#pragma once

#include <cstdint>

#include "data/features/front_end.h"
#include "data/sources/source.h"

// Checks of features that another toolkit computed. The `entry` parameters give error messages
// their file and line.
namespace headroom::data {

int64_t frames_of(const StoredFeatures& features);
// The duration that the source states, or else the number of frames times the frame shift. The
// shift defaults to Kaldi's usual 10 ms.
double seconds_of(const StoredFeatures& features);
int64_t stated_samples(const StoredFeatures& features, int sample_rate);

// Rejects features that are not finite, or that last longer than kMaxAudioSeconds.
void require_usable(const StoredFeatures& features, const Entry& entry);

// Refuses features whose known settings differ from `config`, and lists the differences.
void require_made_by(const FrontEndConfig& config, const StoredFeatures& features,
                     const Entry& entry);

// The defaults of Kaldi's compute-fbank-feats. FbankConfig's own defaults are Lhotse's.
inline constexpr FbankConfig kKaldiFbank{.high_hz = 0, .snip_edges = true, .sample_scale = 32768};

// No source states all the settings of its features, so this recomputes them from the entry's
// audio, and refuses `config` if the results differ. If the audio is unavailable, it only warns
// when features from Kaldi meet a config without Kaldi's sample scale.
void check_against_audio(const FrontEndConfig& config, const StoredFeatures& features,
                         const Entry& entry);

// Guesses the front end that made the features. Settings that the source does not state take
// Lhotse's defaults, or Kaldi's if the source names no kind of features. Refuses a kind that
// headroom cannot compute.
FrontEndConfig likely_front_end(const StoredFeatures& features, const Entry& entry);

}  // namespace headroom::data
