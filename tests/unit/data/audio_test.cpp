#include "data/audio/audio.h"

#include <complex>
#include <numbers>

#include "data/features/front_end.h"
#include "tests/unit/data/dataset.h"
#include "tests/unit/data/read_audio.h"

namespace headroom::data {
namespace {

using test::refusal_of;
using testing::Each;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;
using Normalization = FrontEndConfig::Normalization;
using AudioFiles = Dataset;

constexpr double kTurn = 2 * std::numbers::pi;

// The front end as its definition reads: float64, a direct DFT and dense filters.
std::vector<double> plain_log_mel(const FrontEndConfig& config, const std::vector<float>& x) {
  const auto emphasised = [&](int n) -> double {
    if (n < 0 || n >= std::ssize(x)) return 0;
    return x[n] - (n > 0 ? config.preemphasis * x[n - 1] : 0);
  };
  const double top = 15 + 27 * std::log(config.sample_rate / 2000.0) / std::log(6.4);
  const auto edge = [&](int m) {
    const double mel = top * m / (config.mel_bins + 1);
    return mel < 15 ? mel * 200 / 3 : 1000 * std::exp((mel - 15) * std::log(6.4) / 27);
  };
  std::vector<double> features;
  for (int t = 0; t < std::ssize(x) / config.hop; ++t) {
    std::vector<double> energy(config.mel_bins);
    for (int k = 0; k <= config.fft_size / 2; ++k) {
      std::complex<double> sum;
      for (int n = 0; n < config.window; ++n) {
        const double hann = 0.5 - 0.5 * std::cos(kTurn * n / (config.window - 1));
        sum += hann * emphasised(t * config.hop - config.window / 2 + n) *
               std::polar(1.0, -kTurn * k * n / config.fft_size);
      }
      const double f = 1.0 * k * config.sample_rate / config.fft_size;
      for (int m = 0; m < config.mel_bins; ++m) {
        const double height = std::min((f - edge(m)) / (edge(m + 1) - edge(m)),
                                       (edge(m + 2) - f) / (edge(m + 2) - edge(m + 1)));
        energy[m] += std::norm(sum) * std::max(height, 0.0) * 2 / (edge(m + 2) - edge(m));
      }
    }
    for (const double each : energy) features.push_back(std::log(each + 0x1p-24));
  }
  return features;
}

void standardize(std::vector<double>& values, size_t columns) {
  const double rows = 1.0 * values.size() / columns;
  for (size_t column = 0; column < columns; ++column) {
    double mean = 0, squares = 0;
    for (size_t i = column; i < values.size(); i += columns) mean += values[i] / rows;
    for (size_t i = column; i < values.size(); i += columns)
      squares += std::pow(values[i] - mean, 2);
    for (size_t i = column; i < values.size(); i += columns) {
      values[i] = (values[i] - mean) / (std::sqrt(squares / (rows - 1)) + 1e-5);
    }
  }
}

TEST(FrontEnd, MatchesItsPlainTwin) {
  const std::vector<float> samples = noise(1234);
  for (const FrontEndConfig& config : std::vector<FrontEndConfig>{
           {},
           {.mel_bins = 128, .normalize = Normalization::kNone},
           {.mel_bins = 64, .window = 320, .normalize = Normalization::kAllFeatures},
           {.sample_rate = 8000, .mel_bins = 40, .window = 200, .hop = 80, .fft_size = 256}}) {
    std::vector<double> expected = plain_log_mel(config, samples);
    if (config.normalize == Normalization::kPerFeature) standardize(expected, config.mel_bins);
    if (config.normalize == Normalization::kAllFeatures) standardize(expected, 1);
    EXPECT_THAT(FrontEnd(config)(samples), Pointwise(FloatNear(1e-3), expected));
  }
}

TEST(FrontEnd, GivesZerosForOneFrameAndForSilence) {
  const FrontEnd front_end({});
  EXPECT_THAT(front_end(noise(160)), testing::AllOf(testing::SizeIs(80), Each(0)));
  EXPECT_THAT(front_end(std::vector<float>(16000)), Each(0));
  EXPECT_TRUE(front_end(noise(159)).empty());
}

TEST(FrontEnd, DithersByTheKeyAlone) {
  const FrontEnd front_end({});
  const std::vector<float> samples = noise(1600);
  const std::vector<float> dithered = front_end(samples, RandomKey{1});
  EXPECT_EQ(dithered, front_end(samples, RandomKey{1}));
  EXPECT_NE(dithered, front_end(samples, RandomKey{2}));
  EXPECT_THAT(dithered, Pointwise(FloatNear(0.1), front_end(samples)));
}

TEST(FrontEnd, RefusesAWindowLongerThanTheTransform) {
  EXPECT_THAT(refusal_of([] { FrontEnd({.window = 800}); }), HasSubstr("features.fft_size"));
}

TEST_F(AudioFiles, SpansAreSampleExactInAnyOrder) {
  const fs::path path = write_audio(folder / "long.flac", noise(80000), 8000, kFlac);
  const std::vector<float> whole = read_audio(path, 8000);
  ASSERT_EQ(whole.size(), 80000);
  AudioReader reader;
  for (int trial = 0, start = 0; trial < 100; ++trial) {
    const RandomKey key = RandomKey{}.derive(trial);
    if (trial % 2 == 0) start = key.below(70000, 0);
    const int count = 1 + key.below(3000, 1);
    const Audio audio = reader.read({path, start / 8000.0, count / 8000.0});
    ASSERT_EQ(audio.samples, std::vector(whole.begin() + start, whole.begin() + start + count));
    start += count;
  }
}

TEST_F(AudioFiles, AStatedLengthIsHeldAgainstTheFile) {
  const auto read = [&](double duration) {
    return AudioReader().read({folder / "a.wav", 0, duration});
  };
  EXPECT_EQ(read(0.95).samples.size(), 16000);
  EXPECT_FALSE(read(0.95).cropped || read(1.05).ended_early);
  EXPECT_EQ(read(0.5).samples.size(), 8000);
  EXPECT_TRUE(read(0.5).cropped);
  EXPECT_EQ(read(1e300).samples.size(), 16000);
  EXPECT_TRUE(read(1e300).ended_early);
}

TEST_F(AudioFiles, ChannelsAreAveragedUnlessOneIsChosen) {
  const fs::path path = write_audio(folder / "s.wav", {0.5, 0, 0.25, -0.25}, 16000, kFloatWav, 2);
  EXPECT_THAT(read_audio(path, 16000), testing::ElementsAre(0.25, 0));
  EXPECT_THAT(AudioReader().read({.path = path, .channel = 1}).samples,
              testing::ElementsAre(0, -0.25));
  EXPECT_THAT(refusal_of([&] { AudioReader().read({.path = path, .channel = 2}); }),
              HasSubstr("no channel 2"));
}

TEST_F(AudioFiles, ResamplingKeepsPitchAndPhase) {
  for (const int rate : {8000, 22050, 48000}) {
    std::vector<float> tone(rate / 2);
    for (int n = 0; n < rate / 2; ++n) tone[n] = 0.5 * std::sin(kTurn * 440 * n / rate);
    const std::vector<float> heard = read_audio(write_audio(folder / "t.wav", tone, rate), 16000);
    ASSERT_EQ(heard.size(), 8000);
    for (int n = 500; n < 7500; ++n)
      ASSERT_NEAR(heard[n], 0.5 * std::sin(kTurn * 440 * n / 16000), 1e-3);
  }
}

TEST_F(AudioFiles, ADummyWavLengthGivesTheBytesPresent) {
  const fs::path path =
      write_audio(folder / "p.wav", noise(3000), 16000, SF_FORMAT_WAV | SF_FORMAT_PCM_16);
  const std::vector<float> expected = read_audio(path, 16000);
  for (const char dummy : {'\0', '\xFF'}) {
    std::string bytes = test::contents_of(path);
    bytes.replace(bytes.find("data") + 4, 4, 4, dummy);
    EXPECT_EQ(read_audio(folder.write("piped.wav", bytes), 16000), expected);
  }
}

TEST_F(AudioFiles, BadFilesAreRefusedWithTheCause) {
  const auto why = [](const fs::path& path) {
    return refusal_of([&] { read_audio(path, 16000); });
  };
  const std::string flac =
      test::contents_of(write_audio(folder / "f.flac", noise(40000), 8000, kFlac));
  EXPECT_THAT(why(folder / "none.wav"), HasSubstr("No such file"));
  EXPECT_THAT(why(folder.path()), HasSubstr("not a plain file"));
  EXPECT_THAT(why(folder.write("e.wav", "")), HasSubstr("is empty"));
  EXPECT_THAT(why(write_audio(folder / "h.wav", {})), HasSubstr("no samples"));
  EXPECT_THAT(why(folder.write("t.wav", "not audio at all")), HasSubstr("cannot decode"));
  EXPECT_THAT(why(folder.write("l.wav", "version https://git-lfs.github.com/spec/v1\n")),
              HasSubstr("git lfs pull"));
  EXPECT_THAT(why(folder.write("c.flac", flac.substr(0, flac.size() / 2))), HasSubstr("truncated"));
  EXPECT_THAT(why(write_audio(folder / "n.wav", {0, NAN})), HasSubstr("NaN"));
  const std::vector<float> hours(kMaxAudioSeconds * kMinSampleRate + 1);
  EXPECT_THAT(why(write_audio(folder / "long.flac", hours, kMinSampleRate, kFlac)),
              HasSubstr("may last 3 hours"));
}

}  // namespace
}  // namespace headroom::data
