#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/random.h"
#include "data/features/front_end.h"
#include "data/store/utterance.h"
#include "io/files.h"

namespace headroom::data {

// The utterances of one or more stores, numbered from 0 in the stores' order. It keeps 8 bytes for
// each in memory, and reads the rest on demand. Thread-safe.
class Corpus {
 public:
  // Refuses a store whose features were made with other settings than `front_end`. With
  // `crop_seconds`, a longer utterance counts as that long everywhere, and only a part of it is
  // read.
  Corpus(const std::vector<fs::path>& stores, const FrontEndConfig& front_end,
         double crop_seconds = 0);
  Corpus(Corpus&&) noexcept;
  ~Corpus();

  const FrontEndConfig& front_end() const;

  int64_t size() const;             // At least 1.
  int frames(int64_t index) const;  // At least 1.
  double seconds(int64_t index) const;
  double total_seconds() const;
  const std::vector<int64_t>& store_sizes() const;  // The utterances in each.
  // Of the utterances and their order; not of where they lie, or in how many shards.
  uint64_t fingerprint() const;

  // Says that this utterance will soon be read, so that the disk can work on many at once.
  void expect(int64_t index) const;

  std::string id(int64_t index) const;
  std::string text(int64_t index) const;
  // In order, and far faster than text().
  void for_each_text(const std::function<void(int64_t index, std::string_view text)>& visit) const;

  using Alteration = std::function<void(std::vector<float>& waveform)>;
  // Sets the id, text, features, frames and seconds, reusing the capacity of `into`. Refuses an
  // utterance whose checksum is wrong, unless it is cropped. `visit` draws the dither and the
  // crop's place; without it, a crop is the middle. Stored features are neither dithered nor
  // altered.
  void read(int64_t index, std::optional<RandomKey> visit, Utterance& into,
            const Alteration& alter = {}) const;
  // The same for a stored waveform, with the samples and their dither in place of the features.
  void read_samples(int64_t index, RandomKey visit, Utterance& into,
                    const Alteration& alter = {}) const;

  // The first store that holds features; empty if all hold waveforms.
  fs::path store_of_features() const;
  // The most samples in a stored waveform, at its own rate or at the front end's.
  int64_t longest_waveform() const;

  // These are for stored waveforms, at the front end's rate, and with at least one frame's samples.
  int64_t samples(int64_t index) const;
  std::vector<float> waveform(int64_t index) const;
  // Reads no more than that part, so it cannot check the checksum.
  std::vector<float> excerpt(int64_t index, int64_t first, int64_t count) const;

 private:
  struct State;
  // Sets all but the features of a stored waveform, which it returns; else it returns nothing.
  std::vector<float> read_stored(int64_t index, std::optional<RandomKey> visit, Utterance& into,
                                 const Alteration& alter) const;

  std::unique_ptr<State> state_;
};

}  // namespace headroom::data
