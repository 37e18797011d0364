#include <complex>
#include <numbers>
#include <set>

#include "data/audio/audio.h"
#include "data/augment/augmenter.h"
#include "data/augment/time_stretch.h"
#include "data/augment/trim.h"
#include "data/loader/loader.h"
#include "data/prepare/tokenizer_training.h"
#include "tests/unit/data/dataset.h"

namespace headroom::data {
namespace {

using test::refusal_of;
using testing::AllOf;
using testing::ElementsAre;
using testing::Ge;
using testing::HasSubstr;
using testing::Le;
using Samples = std::vector<float>;

constexpr int kRate = 16000;

Samples tone(double hertz, int samples, int rate = kRate) {
  Samples values(samples);
  for (int n = 0; n < samples; ++n)
    values[n] = static_cast<float>(0.25 * std::sin(2 * std::numbers::pi * hertz * n / rate));
  return values;
}

Samples between_silences(int before, Samples sound, int after) {
  sound.insert(sound.begin(), before, 0.0F);
  sound.resize(sound.size() + after);
  return sound;
}

Samples minus(Samples left, const Samples& right) {
  for (size_t n = 0; n < left.size(); ++n) left[n] -= right.at(n);
  return left;
}

double decibels(std::span<const float> samples) {
  double energy = 0;
  for (const double sample : samples) energy += sample * sample;
  return 10 * std::log10(energy / static_cast<double>(samples.size()));
}

// The part of the energy that lies at this frequency.
double share_at(double hertz, const Samples& samples) {
  std::complex<double> sum = 0;
  for (int n = 0; n < std::ssize(samples); ++n)
    sum += std::polar(1.0, 2 * std::numbers::pi * hertz * n / kRate) * double{samples[n]};
  return 2 * std::norm(sum / static_cast<double>(samples.size())) /
         std::pow(10, decibels(samples) / 10);
}

AugmentationConfig config_of(const std::vector<std::string>& keys) {
  Settings settings;
  for (const std::string& key : keys) settings.push_back(parse_override("augment." + key));
  auto config = configured<AugmentationConfig>(settings);
  config.validate(settings);
  return config;
}

class Augmenting : public Dataset {
 protected:
  // Each transcript is as many letters as the frames that it needs.
  Corpus waveforms_of(const std::vector<Samples>& recordings, int least_frames = 1,
                      int rate = kRate) {
    std::string manifest;
    for (const Samples& samples : recordings) {
      const std::string name = fmt::format("{}.wav", ++files_);
      write_audio(folder / name, samples, rate);
      manifest += fmt::format(R"({{"audio_filepath": "{}", "text": "{}"}})"
                              "\n",
                              name, std::string(least_frames, 'a'));
    }
    PrepareOptions options = options_for(manifest);
    options.front_end.reset();
    return corpus_from(options);
  }

  static Augmenter augmenter_of(const Corpus& corpus, const AugmentationConfig& config,
                                const Corpus* noise = nullptr, uint64_t seed = 1) {
    std::vector<Measure> measures(corpus.size());
    measure(
        config, corpus, [](std::string_view text) { return std::ssize(text); }, 0, measures, 2);
    return {config, corpus, noise, measures, seed};
  }

  static Samples visit(const Corpus& corpus, const Augmenter& augmenter, int64_t position = 0) {
    Samples samples = corpus.waveform(0);
    augmenter.apply({.position = position}, samples);
    return samples;
  }

  // Of utterance 0.
  static std::vector<Draw> foretold(const Augmenter& augmenter, int visits) {
    std::vector<Draw> draws(visits);
    for (int i = 0; i < visits; ++i) draws[i].position = i;
    augmenter.foretell(draws);
    return draws;
  }
  static std::multiset<int> frames_drawn(const Augmenter& augmenter, int visits) {
    std::multiset<int> frames;
    for (const Draw& draw : foretold(augmenter, visits)) frames.insert(draw.frames);
    return frames;
  }

 private:
  int files_ = 0;
};

TEST_F(Augmenting, SpeedMultipliesTheLengthAndDividesThePitch) {
  const Corpus corpus = waveforms_of({tone(440, kRate)});
  for (const double rate : {0.5, 0.9, 1.1, 2.0}) {
    const Samples changed = visit(corpus, augmenter_of(corpus, {.speed = {{1, rate, rate}}}));
    EXPECT_EQ(changed.size(), std::lround(kRate * rate));
    EXPECT_GT(share_at(440 / rate, changed), 0.999) << rate;
    EXPECT_NEAR(decibels(changed), decibels(corpus.waveform(0)), 0.01);
  }
}

TEST_F(Augmenting, ResamplingKeepsTheTopOfTheBand) {
  const Samples high = tone(7000, kRate);
  EXPECT_NEAR(decibels(resample(high, kRate, kRate * 11 / 10)), decibels(high), 0.05);
  EXPECT_NEAR(decibels(resample(tone(7000, 44100, 44100), 44100, kRate)), decibels(high), 0.05);
}

TEST_F(Augmenting, StretchDividesTheLengthAndKeepsThePitch) {
  const Corpus corpus = waveforms_of({between_silences(0, tone(440, kRate), kRate)});
  for (const double rate : {0.5, 0.9, 1.1, 2.0, 3.3}) {
    const Samples changed = visit(corpus, augmenter_of(corpus, {.stretch = {{1, rate, rate}}}));
    ASSERT_EQ(changed.size(), std::lround(2 * kRate / rate));
    const int64_t half = std::ssize(changed) / 2;
    const Samples sounding(changed.begin() + half / 8, changed.begin() + half * 7 / 8);
    EXPECT_GT(share_at(440, sounding), 0.9) << rate;
    EXPECT_LT(decibels(std::span(changed).subspan(half * 9 / 8)), decibels(sounding) - 100);
  }
}

TEST(TimeStretch, AtRateOneGivesItsInputBack) {
  const Samples samples = noise(40 * 256);
  EXPECT_LT(decibels(minus(time_stretch(samples, 1, 512), samples)), decibels(samples) - 100);
}

TEST(TimeStretch, GivesAnyLengthWithoutAClick) {
  for (int trial = 0; trial < 200; ++trial) {
    const RandomKey key = RandomKey{}.derive(trial);
    const Samples samples = noise(1 + key.below(300, 0), trial);  // Within 1/8.
    const double rate = 0.1 * std::pow(100, key.uniform(1));
    const Samples stretched = time_stretch(samples, rate, 16 + 2 * key.below(30, 2));
    ASSERT_EQ(stretched.size(), stretched_length(std::ssize(samples), rate));
    for (const float sample : stretched) ASSERT_LT(std::abs(sample), 0.5) << "trial " << trial;
  }
}

TEST_F(Augmenting, RatesAreEvenlySpacedOrContinuousAndAsLikelyAsStated) {
  const Corpus corpus = waveforms_of({tone(440, 10 * kRate)});
  const std::multiset<int> spaced =
      frames_drawn(augmenter_of(corpus, config_of({"speed.prob=0.5"})), 5000);
  EXPECT_THAT(std::set(spaced.begin(), spaced.end()), ElementsAre(900, 950, 1000, 1050, 1100));
  for (const int frames : {900, 950, 1050, 1100}) EXPECT_NEAR(spaced.count(frames), 500, 70);

  const AugmentationConfig any = config_of({"speed.prob=1", "speed.num_rates=-1"});
  const std::multiset<int> continuous = frames_drawn(augmenter_of(corpus, any), 5000);
  EXPECT_EQ(std::set(continuous.begin(), continuous.end()).size(), 200);
  EXPECT_THAT(continuous, testing::Each(AllOf(Ge(900), Le(1100))));
  EXPECT_NE(foretold(augmenter_of(corpus, any, nullptr, 2), 9),
            foretold(augmenter_of(corpus, any), 9));
}

TEST_F(Augmenting, ARateIsClampedToWhatTheTranscriptNeeds) {
  const AugmentationConfig wide{.speed = {{0.8, 0.5, 2}, -1}, .stretch = {{0.8, 0.5, 2}, -1}};
  for (const int needed : {1, 40, 77, 100, 150}) {
    const Corpus corpus = waveforms_of({tone(440, kRate + 33)}, needed);
    const std::multiset<int> frames = frames_drawn(augmenter_of(corpus, wide), 5000);
    EXPECT_THAT(*frames.rbegin(), AllOf(Ge(350), Le(400)));
    if (needed == 1) {
      EXPECT_LT(*frames.begin(), 30);
    } else {  // One that is too short already gets no shorter.
      EXPECT_EQ(*frames.begin(), std::min(needed, 100));
    }
  }
}

TEST_F(Augmenting, SilenceIsDrawnForEachEnd) {
  const Corpus corpus = waveforms_of({Samples(kRate, 0.25F)});
  const Augmenter augmenter = augmenter_of(
      corpus,
      config_of({"silence.prob=0.5", "silence.min_start_silence_secs=0.25",
                 "silence.max_start_silence_secs=0.25", "silence.max_end_silence_secs=0.5"}));
  std::set<int> ends;
  for (int position = 0; position < 200; ++position) {
    const Samples samples = visit(corpus, augmenter, position);
    if (samples == corpus.waveform(0)) continue;
    const int after = static_cast<int>(samples.size()) - kRate - kRate / 4;
    ASSERT_THAT(after, AllOf(Ge(0), Le(kRate / 2)));
    EXPECT_EQ(samples, between_silences(kRate / 4, corpus.waveform(0), after));
    ends.insert(after);
  }
  EXPECT_NEAR(ends.size(), 100, 25);
}

TEST_F(Augmenting, GainIsInDecibels) {
  const Corpus corpus = waveforms_of({noise(400)});
  const Samples clean = corpus.waveform(0);
  const Augmenter augmenter =
      augmenter_of(corpus, config_of({"gain.prob=1", "gain.min_gain_dbfs=-4"}));
  std::set<double> gains;
  for (int i = 0; i < 200; ++i)
    gains.insert(decibels(visit(corpus, augmenter, i)) - decibels(clean));
  EXPECT_THAT(*gains.begin(), AllOf(Ge(-4), Le(-3.5)));
  EXPECT_THAT(*gains.rbegin(), AllOf(Ge(9.5), Le(10)));
  EXPECT_FLOAT_EQ(visit(corpus, augmenter_of(corpus, {.gain = {1, 20, 20}}))[7], 10 * clean[7]);
}

TEST_F(Augmenting, WhiteNoiseHasAWholeLevelBelowTheUpperEnd) {
  const Corpus corpus = waveforms_of({tone(440, kRate)});
  const Augmenter augmenter = augmenter_of(corpus, {.white_noise = {1, -43, -40}});
  std::set<int64_t> levels;
  for (int i = 0; i < 20; ++i) {
    const Samples added = minus(visit(corpus, augmenter, i), corpus.waveform(0));
    const double level = decibels(added);
    EXPECT_NEAR(level, std::round(level), 0.2);
    levels.insert(std::llround(level));
    // Independent neighbours differ by twice the power.
    EXPECT_NEAR(decibels(minus({added.begin() + 1, added.end()}, added)) - level, 3.01, 0.15);
  }
  EXPECT_THAT(levels, ElementsAre(-43, -42, -41));
}

TEST_F(Augmenting, NoiseOfAnyRateIsAddedAtTheSnr) {
  const Corpus corpus = waveforms_of({tone(440, kRate / 2)});
  const Samples clean = corpus.waveform(0);
  for (const int rate : {8000, kRate, 44100}) {
    const Corpus hum = waveforms_of({tone(1000, 3 * rate, rate), tone(3000, rate, rate)}, 0, rate);
    const Augmenter augmenter = augmenter_of(corpus, {.noise = {1, 15, 15}}, &hum);
    int low = 0;
    for (int i = 0; i < 12; ++i) {
      const Samples added = minus(visit(corpus, augmenter, i), clean);
      EXPECT_NEAR(decibels(clean) - decibels(added), 15, 0.01);
      const double share = share_at(1000, added);
      EXPECT_GT(share + share_at(3000, added), 0.999);
      low += share > 0.5 ? 1 : 0;
    }
    EXPECT_THAT(low, AllOf(Ge(2), Le(10)));
    const Augmenter capped =
        augmenter_of(corpus, {.noise = {1, 0, 0}, .noise_max_gain_db = -30}, &hum);
    EXPECT_NEAR(decibels(clean) - decibels(minus(visit(corpus, capped), clean)), 30, 0.01);
  }
}

TEST_F(Augmenting, NoiseComesFromAnyPlaceOrGoesToAnyPlace) {
  const Corpus corpus = waveforms_of({Samples(1000, 0.5F)});
  const auto levels_at = [&](const Samples& recording, int sample) {
    const Corpus bank = waveforms_of({recording});
    const Augmenter augmenter = augmenter_of(corpus, {.noise = {1, 0, 0}}, &bank);
    std::set<float> levels;
    for (int i = 0; i < 40; ++i) levels.insert(visit(corpus, augmenter, i)[sample]);
    return levels;
  };
  EXPECT_THAT(levels_at(Samples(400, 0.125F), 300), ElementsAre(0.5F, testing::FloatEq(1)));
  // The power is that of the whole recording, a quarter of which sounds.
  EXPECT_THAT(levels_at(between_silences(3000, Samples(2000, 0.125F), 3000), 0),
              ElementsAre(0.5F, testing::FloatEq(1.5)));
  EXPECT_THAT(levels_at(Samples(2000), 0), ElementsAre(0.5F));
}

TEST(Trimming, KeepsEveryFrameWithinTopDbOfTheLoudest) {
  Samples samples = between_silences(10'000, Samples(8000, 0.5F), 9000);
  const auto kept = [&](const TrimConfig& config) {
    const std::span<const float> span = without_silence(samples, config);
    return std::pair<int64_t, int64_t>(span.data() - samples.data(),
                                       span.data() + span.size() - samples.data());
  };
  using Ends = std::pair<int64_t, int64_t>;
  // Frames 18 to 37 reach the sound from 1,024 samples away.
  EXPECT_EQ(kept({}), Ends(18 * 512, 38 * 512));
  EXPECT_EQ(kept({.frame_length = 1, .hop_length = 1}), Ends(10'000, 18'000));
  std::fill_n(samples.begin(), 10'000, 0.005F);  // 40 dB down.
  EXPECT_EQ(kept({.top_db = 41}).first, 2 * 512);
  EXPECT_EQ(kept({.top_db = 39}).first, 18 * 512);
  samples.assign(5000, 0);
  EXPECT_EQ(kept({}), Ends(0, 5000));
}

TEST_F(Augmenting, TrimmingSparesAnUtteranceWhoseTranscriptNeedsTheFrames) {
  const Samples samples = between_silences(10'000, Samples(8000, 0.5F), 9000);
  const Corpus roomy = waveforms_of({samples}, 64), tight = waveforms_of({samples}, 65);
  EXPECT_EQ(visit(roomy, augmenter_of(roomy, {.trim_silence = true})),
            Samples(samples.begin() + 18L * 512, samples.begin() + 38L * 512));
  EXPECT_EQ(visit(tight, augmenter_of(tight, {.trim_silence = true})), samples);
}

TEST_F(Augmenting, TheLoaderGivesTheForetoldLengthsOnAnyThreads) {
  const Corpus corpus =
      waveforms_of({noise(300), between_silences(9000, noise(5000), 4000), noise(7777)}, 9, 22050);
  const Corpus hum = waveforms_of({noise(3000, 1)}, 0, 8000);
  const AugmentationConfig all{.trim_silence = true,
                               .speed = {{0.7, 0.5, 2}, -1},
                               .stretch = {{0.7, 0.5, 2}},
                               .gain = {0.5, -10, 10},
                               .noise = {0.5, 0, 20},
                               .white_noise = {0.5, -60, -40},
                               .silence = {0.5, {0, 0.3}, {0.1, 0.2}}};
  const auto tokenizer = train_tokenizer({}, corpus);
  const auto features_from = [&](int64_t first_step, int threads) {
    const Augmenter augmenter = augmenter_of(corpus, all, &hum);
    const auto draws_of = [&](int64_t step) {
      std::vector<Draw> draws = Sampler(corpus, 2, 1).step(step);
      augmenter.foretell(draws);
      return std::vector<Group>{draws};
    };
    Loader loader(
        corpus, *tokenizer, draws_of,
        {.first_step = first_step, .last_step = 20, .augmenter = &augmenter, .threads = threads});
    std::vector<Samples> last;
    for (int64_t step = first_step; step <= 20; ++step) {
      const Group draws = draws_of(step).front();
      last.clear();
      for (const Utterance& utterance : loader.next().utterances) {
        const Draw& draw = draws.at(last.size());
        EXPECT_EQ(utterance.frames, draw.frames);
        EXPECT_EQ(utterance.seconds, draw.seconds);
        EXPECT_EQ(utterance.features.size(), 80 * draw.frames);
        EXPECT_GE(draw.frames, std::min(9, corpus.frames(draw.index)));
        last.push_back(utterance.features);
      }
    }
    return last;
  };
  EXPECT_EQ(features_from(1, 3), features_from(20, 1));
}

TEST(AugmentationKeys, ThatCannotWorkAreRefused) {
  const auto why = [](const std::vector<std::string>& keys) {
    return refusal_of([&] { config_of(keys); });
  };
  EXPECT_THAT(why({"speed.max_speed_rate=2"}), HasSubstr("nothing without augment.speed.prob"));
  EXPECT_THAT(why({"gain.prob=1", "gain.min_gain_dbfs=11"}), HasSubstr("above augment.gain.max_"));
  EXPECT_THAT(why({"noise.prob=1"}), HasSubstr("augment.noise.manifest_path="));
  EXPECT_THAT(why({"time_stretch.prob=1", "time_stretch.n_fft=511"}), HasSubstr("even"));
  EXPECT_THAT(why({"speed.prob=1", "speed.min_speed_rate=0"}), HasSubstr("from 0.1 to 10"));
  EXPECT_FALSE(config_of({"speed.max_speed_rate=2", "speed.prob=0"}).enabled());
}

}  // namespace
}  // namespace headroom::data
