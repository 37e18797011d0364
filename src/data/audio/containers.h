#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "io/byte_range.h"

// What audio files say of their own length. libsndfile reads those that fall short of it in
// silence.
namespace headroom::data {

struct WavData {
  int64_t start = 0;
  std::optional<int64_t> bytes;  // Nothing for the dummies that programs write to a pipe.
};

// Nothing for a file of another format.
std::optional<WavData> find_wav_data(const io::ByteRange& file);

// Whether samples follow the data that a WAV file's header states, as when a recorder was stopped
// before it could update that. Rejects several WAV files that were joined.
bool has_unstated_samples(const io::ByteRange& file, const WavData& data);

// `position` is how far the decoder has read, once it has given all the samples that are stated.
void reject_if_another_flac_follows(const io::ByteRange& file, int64_t position);

// The streams that follow one another in an Ogg file, as after `cat`.
std::vector<io::ByteRange> ogg_links(const io::ByteRange& file);

// Of a WAV, SPHERE or Ogg file, in which `frames` were found.
bool is_cut_short(const io::ByteRange& file, int64_t frames);

// Whether this is SPHERE with compressed samples, as the LDC's older corpora are.
bool is_shorten(const io::ByteRange& file);

}  // namespace headroom::data
