#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <map>
#include "base/random.h"
#include "data/features/front_end.h"
#include "data/store/utterance.h"
#include "io/files.h"

namespace headroom::data {

// One of several equal runs of a corpus's utterances, so that ranks can divide a scan.
struct Portion {
  int index = 0, count = 1;

  int64_t first(int64_t utterances) const { return utterances * index / count; }
  int64_t end(int64_t utterances) const { return utterances * (index + 1) / count; }
};

// The index of the first utterance with each language. Those that have none count under "".
using Languages = std::map<std::string, int64_t, std::less<>>;

// The utterances of one or more stores, numbered from 0 in the stores' order. It keeps 8 bytes for
// each in memory, and reads the rest on demand. Thread-safe.
class Corpus {
 public:
  // Refuses a store whose features were made with other settings than `front_end`. If
  // `crop_seconds` is positive, a longer utterance is reported as having that length, and reading
  // it gives a crop.
  Corpus(const std::vector<fs::path>& stores, const FrontEndConfig& front_end,
         double crop_seconds = 0);
  Corpus(Corpus&&) noexcept;
  ~Corpus();

  const FrontEndConfig& front_end() const;

  int64_t size() const;             // At least 1.
  int frames(int64_t index) const;  // At least 1.
  double seconds(int64_t index) const;
  double total_seconds() const;
  const std::vector<int64_t>& store_sizes() const;  // The number of utterances in each store.
  // A checksum of the utterances and their order. It does not depend on the stores' paths, or on
  // how they are divided into shards.
  uint64_t fingerprint() const;

  // Hints that this utterance will soon be read, so that the disk can prefetch many at once.
  void expect(int64_t index) const;

  std::string id(int64_t index) const;
  std::string text(int64_t index) const;
  // Visits every transcript in order, far faster than calling text() for each.
  void for_each_text(const std::function<void(int64_t index, std::string_view text)>& visit,
                     Portion portion = {}) const;

  Languages languages(Portion portion = {}) const;

  using Alteration = std::function<void(std::vector<float>& waveform)>;
  // Sets all but the tokens and the keys, reusing the capacity of `into`. Refuses an
  // utterance whose checksum is wrong; crops are not checked. `visit` is the random key for the
  // dither and the crop's position. Without it there is no dither, and a crop is centred. Stored
  // features are neither dithered nor passed to `alter`.
  void read(int64_t index, std::optional<RandomKey> visit, Utterance& into,
            const Alteration& alter = {}) const;
  // Like read(), for a stored waveform, but sets the samples and the dither key instead of
  // computing features.
  void read_samples(int64_t index, RandomKey visit, Utterance& into,
                    const Alteration& alter = {}) const;

  // The first store that holds features; empty if all hold waveforms.
  fs::path store_of_features() const;
  // The length of the longest stored waveform in samples, at its own rate or at the front end's,
  // whichever gives more.
  int64_t longest_waveform() const;

  // These three apply to stored waveforms. Samples are at the front end's rate, and a waveform that
  // is shorter than one frame is padded with zeros.
  int64_t samples(int64_t index) const;
  std::vector<float> waveform(int64_t index) const;
  // Reads only the requested samples, so it cannot verify the checksum.
  std::vector<float> excerpt(int64_t index, int64_t first, int64_t count) const;

 private:
  struct State;
  // For a stored waveform, sets everything but the features and returns the samples. For stored
  // features, sets those too and returns an empty vector.
  std::vector<float> read_stored(int64_t index, std::optional<RandomKey> visit, Utterance& into,
                                 const Alteration& alter) const;

  std::unique_ptr<State> state_;
};

}  // namespace headroom::data
