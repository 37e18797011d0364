#pragma once

#include <fmt/core.h>
#include <sndfile.h>

#include <cmath>
#include <string>
#include <vector>

#include "base/random.h"
#include "data/prepare/prepare.h"
#include "data/store/corpus.h"
#include "tests/support/files.h"

namespace headroom::data {

inline constexpr int kFloatWav = SF_FORMAT_WAV | SF_FORMAT_FLOAT;
inline constexpr int kFlac = SF_FORMAT_FLAC | SF_FORMAT_PCM_16;

// On the grid of 16-bit samples, so that every lossless format keeps it exactly.
inline std::vector<float> noise(int samples, uint64_t seed = 0) {
  const RandomKey key = RandomKey{}.derive(seed);
  std::vector<float> values(samples);
  for (int n = 0; n < samples; ++n) values[n] = (key.below(8192, n) - 4096.0F) / 32768;
  return values;
}

inline fs::path write_audio(const fs::path& path, const std::vector<float>& interleaved,
                            int rate = 16000, int format = kFloatWav, int channels = 1) {
  SF_INFO info{.samplerate = rate, .channels = channels, .format = format};
  SNDFILE* file = sf_open(path.c_str(), SFM_WRITE, &info);
  EXPECT_NE(file, nullptr) << sf_strerror(nullptr);
  sf_write_float(file, interleaved.data(), std::ssize(interleaved));
  sf_close(file);
  return path;
}

// A folder with a.wav, one second at 16 kHz, for manifests to cut utterances from.
class Dataset : public testing::Test {
 protected:
  Dataset() { write_audio(folder / "a.wav", noise(16000)); }

  // A manifest line for a.wav, with more fields.
  static std::string line(const std::string& fields = R"("text": "x")") {
    return R"({"audio_filepath": "a.wav", )" + fields + "}\n";
  }

  // Utterances u0, u1, ... of various lengths.
  static std::string spans(int count) {
    std::string lines;
    for (int i = 0; i < count; ++i) {
      lines +=
          line(fmt::format(R"("id": "u{0}", "text": "say {0}", "offset": {1}, "duration": {2})", i,
                           i % 50 / 100.0, (1 + i * 7 % 30) / 100.0));
    }
    return lines;
  }

  // For a new manifest and a new store of features.
  PrepareOptions options_for(const std::string& manifest) {
    ++made_;
    return {.sources = {folder.write(fmt::format("m{}.jsonl", made_), manifest)},
            .out = folder / fmt::format("store{}", made_),
            .front_end = FrontEndConfig{}};
  }

  static Corpus corpus_from(const PrepareOptions& options) {
    prepare(options);
    return {{options.out}, options.front_end.value_or(FrontEndConfig{})};
  }
  Corpus corpus_of(const std::string& manifest) { return corpus_from(options_for(manifest)); }

  static std::vector<float> features_of(const Corpus& corpus, int64_t index) {
    Utterance utterance;
    corpus.read(index, std::nullopt, utterance);
    return utterance.features;
  }

  test::TempFolder folder;

 private:
  int made_ = 0;
};

}  // namespace headroom::data
