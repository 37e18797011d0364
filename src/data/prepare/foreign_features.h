#pragma once

#include <cstdint>

#include "data/features/front_end.h"
#include "data/sources/source.h"

// What can be told of features that another toolkit made. `entry` is for the messages.
namespace headroom::data {

int64_t frames_of(const StoredFeatures& features);
// As stated; else from the frames, at Kaldi's usual 10 ms if no shift is stated.
double seconds_of(const StoredFeatures& features);
int64_t stated_samples(const StoredFeatures& features, int sample_rate);

// Rejects values that are not finite, and more than an utterance may last.
void require_usable(const StoredFeatures& features, const Entry& entry);

// Refuses, with the differences, unless all that is known of the features agrees with `config`.
void require_made_by(const FrontEndConfig& config, const StoredFeatures& features,
                     const Entry& entry);

// The settings of Kaldi's compute-fbank-feats. Those of FbankConfig are Lhotse's.
inline constexpr FbankConfig kKaldiFbank{.high_hz = 0, .snip_edges = true, .sample_scale = 32768};

// No source states all its features' settings. This refuses a `config` that gives other features
// of the entry's audio, if that is at hand, and else warns of one that is not Kaldi's for Kaldi's.
void check_against_audio(const FrontEndConfig& config, const StoredFeatures& features,
                         const Entry& entry);

// What the source states, and for the rest the defaults of Lhotse, or of Kaldi if it names no kind.
// Refuses a kind that headroom cannot compute.
FrontEndConfig likely_front_end(const StoredFeatures& features, const Entry& entry);

}  // namespace headroom::data
