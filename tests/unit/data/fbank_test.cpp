#include <complex>
#include <numbers>

#include "data/prepare/conversion.h"
#include "data/prepare/foreign_features.h"
#include "tests/unit/data/dataset.h"

namespace headroom::data {
namespace {

using test::refusal_of;
using testing::AllOf;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

constexpr FrontEndConfig kFbank{.kind = FrontEndConfig::Kind::kFbank,
                                .normalize = FrontEndConfig::Normalization::kNone};

FrontEndConfig fbank_with(const std::vector<std::string>& keys) {
  Settings settings;
  settings.reserve(keys.size());
  for (const std::string& key : keys) settings.push_back(parse_override("features." + key));
  return configured(settings, kFbank);
}

std::vector<double> plain_frame(const FrontEndConfig& config, const std::vector<float>& x, int t) {
  const int size = static_cast<int>(x.size());
  const int start =
      t * config.hop + (config.fbank.snip_edges ? 0 : (config.hop - config.window) / 2);
  std::vector<double> frame;
  double mean = 0;
  for (int n = start; n < start + config.window; ++n) {
    int at = n;
    while (at < 0 || at >= size) at = at < 0 ? -at - 1 : 2 * size - 1 - at;
    frame.push_back(config.fbank.sample_scale * x[at]);
    if (config.fbank.remove_dc) mean += frame.back() / config.window;
  }
  for (int n = config.window - 1; n >= 0; --n) {
    const double cosine = std::cos(2 * std::numbers::pi * n / (config.window - 1));
    const bool povey = config.fbank.window_type == FbankConfig::Window::kPovey;
    frame[n] = (frame[n] - mean - config.preemphasis * (frame[std::max(n - 1, 0)] - mean)) *
               (povey ? std::pow(0.5 - 0.5 * cosine, 0.85) : 0.54 - 0.46 * cosine);
  }
  return frame;
}

// One frame of Kaldi's fbank as its definition reads: float64, a direct DFT and dense filters.
std::vector<double> plain_fbank(const FrontEndConfig& config, const std::vector<float>& x, int t) {
  const auto mel = [](double hertz) { return 1127 * std::log(1 + hertz / 700); };
  const double low = mel(config.fbank.low_hz);
  const double step =
      (mel(config.sample_rate / 2.0 + config.fbank.high_hz) - low) / (config.mel_bins + 1);
  const std::vector<double> frame = plain_frame(config, x, t);
  std::vector<double> energy(config.mel_bins);
  for (int k = 0; k < config.fft_size / 2; ++k) {
    std::complex<double> sum;
    for (int n = 0; n < config.window; ++n) {
      sum += frame[n] * std::polar(1.0, -2 * std::numbers::pi * k * n / config.fft_size);
    }
    const double place = (mel(1.0 * k * config.sample_rate / config.fft_size) - low) / step;
    for (int m = 0; m < config.mel_bins; ++m) {
      energy[m] += std::norm(sum) * std::max(0.0, 1 - std::abs(place - m - 1));
    }
  }
  for (double& each : energy) each = std::log(std::max(each, 0x1p-23));
  return energy;
}

TEST(Fbank, MatchesItsPlainTwin) {
  struct Case {
    std::vector<std::string> keys;
    int samples, frames;
  };
  for (const Case& each : std::vector<Case>{
           {{}, 5520, 35},
           {{}, 80, 1},  // Mirrored several times over.
           {{"fbank.snip_edges=true", "fbank.high_hz=0", "fbank.sample_scale=32768"}, 5519, 32},
           {{"fft_size=400", "mel_bins=23", "fbank.window_type=hamming", "fbank.remove_dc=false"},
            5519,
            34}}) {
    const FrontEndConfig config = fbank_with(each.keys);
    const std::vector<float> samples = noise(each.samples);
    const std::vector<float> features = FrontEnd(config)(samples);
    ASSERT_EQ(features.size(), each.frames * config.mel_bins);
    for (const int t : {0, each.frames / 2, each.frames - 1}) {
      const auto row = features.begin() + t * config.mel_bins;
      EXPECT_THAT(std::vector(row, row + config.mel_bins),
                  Pointwise(FloatNear(1e-3), plain_fbank(config, samples, t)));
    }
  }
}

TEST(Fbank, SilenceLiesOnKaldisFloor) {
  EXPECT_THAT(FrontEnd(kFbank)(std::vector<float>(800)),
              testing::Each(FloatNear(-15.942385, 1e-5)));
  EXPECT_TRUE(FrontEnd(kFbank)(noise(79)).empty());
}

TEST(Fbank, RefusesABandThatTheRateLacks) {
  EXPECT_THAT(refusal_of([] { fbank_with({"fbank.high_hz=9000"}).validate(); }),
              HasSubstr("within 0 to 8000 Hz"));
}

using FbankStores = Dataset;

TEST_F(FbankStores, SuitOnlyTheSameFrontEnd) {
  PrepareOptions options = options_for(line());
  options.front_end = kFbank;
  EXPECT_EQ(features_of(corpus_from(options), 0), FrontEnd(kFbank)(noise(16000)));
  EXPECT_THAT(refusal_of([&] { Corpus({options.out}, {}); }),
              HasSubstr("features.kind: fbank -> log_mel"));
  EXPECT_THAT(refusal_of([&] { Corpus({options.out}, fbank_with({"fbank.low_hz=60"})); }),
              HasSubstr("features.fbank.low_hz: 20 -> 60"));
}

class ForeignFeatures : public testing::Test {
 protected:
  ReadEntry converted(const std::optional<FrontEndConfig>& config = kFbank) const {
    ReadEntry read{.entry = entry};
    const Conversion conversion(config);
    conversion(features, read);
    return read;
  }
  // The reason for a bad entry, or "stop".
  std::string outcome(const std::optional<FrontEndConfig>& config = kFbank) const {
    try {
      converted(config);
    } catch (const BadInput& problem) {
      return problem.reason();
    } catch (const Error& error) {
      EXPECT_EQ(error.status(), ExitStatus::kRefused);
      return fmt::format("stop: {}", error.what());
    }
    return "stored";
  }

  Entry entry{.file = "cuts.jsonl", .line = 4};
  StoredFeatures features{.values = FrontEnd(kFbank)(noise(8040)),
                          .width = 80,
                          .kind = "kaldi-fbank",
                          .frame_shift = 0.01,
                          .duration = 0.5025,
                          .sample_rate = 16000};
};

TEST_F(ForeignFeatures, GiveWhatTheirAudioWould) {
  const FrontEndConfig normalised = fbank_with({"normalize=per_feature"});
  const ReadEntry read = converted(normalised);
  EXPECT_EQ(read.values, FrontEnd(normalised)(noise(8040)));
  EXPECT_EQ(read.length.samples, 8040);
  EXPECT_TRUE(read.remarks.empty());
}

TEST_F(ForeignFeatures, KeepTheirFramesWhateverTheDurationSays) {
  for (const char* snip : {"fbank.snip_edges=false", "fbank.snip_edges=true"}) {
    for (const double duration : {0.0, 0.5025, 0.52}) {
      features.duration = duration;
      const FrontEndConfig config = fbank_with({snip});
      EXPECT_EQ(config.frames(converted(config).length.samples), 50);
    }
  }
  EXPECT_THAT(converted().remarks, testing::ElementsAre(HasSubstr("snip_edges")));
  features.duration = 1;
  EXPECT_EQ(outcome(), "bad features");
}

TEST_F(ForeignFeatures, NonFiniteOnesAreABadEntry) {
  for (const float value : {NAN, -INFINITY}) {
    features.values[1234] = value;
    EXPECT_EQ(outcome(), "non-finite features");
  }
}

TEST_F(ForeignFeatures, AnotherWidthKindOrRateStops) {
  EXPECT_THAT(outcome(fbank_with({"mel_bins=64", "hop=320"})),
              AllOf(HasSubstr("stop: cuts.jsonl:4"), HasSubstr("features.mel_bins: 80 -> 64"),
                    HasSubstr("features.hop: 160 -> 320")));
  EXPECT_THAT(outcome(fbank_with({"sample_rate=8000"})), HasSubstr("sample_rate: 16000 -> 8000"));
  EXPECT_THAT(outcome(FrontEndConfig{}), HasSubstr("features.kind: fbank -> log_mel"));
  EXPECT_THAT(outcome(std::nullopt), HasSubstr("no waveforms can be stored"));
  features.kind = "kaldi-mfcc";
  EXPECT_THAT(outcome(), AllOf(HasSubstr("stop"), HasSubstr("`kaldi-mfcc`")));
}

TEST_F(ForeignFeatures, ImplyTheirToolkitsSettings) {
  features.sample_rate = 8000;
  EXPECT_EQ(likely_front_end(features, entry),
            fbank_with({"sample_rate=8000", "window=200", "hop=80", "fft_size=256", "dither=0"}));
  features = {.values = features.values, .width = 40};
  EXPECT_EQ(likely_front_end(features, entry),
            fbank_with({"mel_bins=40", "dither=0", "fbank.high_hz=0", "fbank.snip_edges=true",
                        "fbank.sample_scale=32768"}));
}

}  // namespace
}  // namespace headroom::data
