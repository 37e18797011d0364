#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "io/byte_range.h"

// Reads the lengths that audio containers declare. libsndfile reads a file that is shorter than
// declared without reporting an error.
namespace headroom::data {

struct WavData {
  int64_t start = 0;
  // Unset for the placeholder sizes that programs write when their output is a pipe.
  std::optional<int64_t> bytes;
};

// Locates the samples of a WAV file. Returns nullopt for a file of another format.
std::optional<WavData> find_wav_data(const io::ByteRange& file);

// Whether these eight bytes begin a tag, or a WAV chunk that fits in `room`, and so are not
// samples.
bool starts_metadata(std::string_view head, int64_t room);

// Whether more samples follow the length that a WAV header states, as when a recorder was stopped
// before it could update the header. Rejects several WAV files that were concatenated.
bool has_unstated_samples(const io::ByteRange& file, const WavData& data);

// Rejects concatenated FLAC files. `position` is the decoder's byte offset after it has returned
// all the samples that the header states.
void reject_if_another_flac_follows(const io::ByteRange& file, int64_t position);

// The streams that follow one another in an Ogg file, as after `cat`.
std::vector<io::ByteRange> ogg_links(const io::ByteRange& file);

// Whether a WAV, SPHERE or Ogg file is truncated. `frames` is the number that the decoder found.
bool is_cut_short(const io::ByteRange& file, int64_t frames);

// Whether this is SPHERE with compressed samples, as the LDC's older corpora are.
bool is_shorten(const io::ByteRange& file);

}  // namespace headroom::data
