#include <algorithm>
#include <set>

#include "base/error.h"
#include "data/audio/audio.h"
#include "data/loader/loader.h"
#include "data/prepare/tokenizer_training.h"
#include "tests/unit/data/dataset.h"
#include "tests/unit/data/read_audio.h"

namespace headroom::data {
namespace {

using test::refusal_of;
using testing::AllOf;
using testing::HasSubstr;
using Stores = Dataset;

TEST_F(Stores, FeaturesAndWaveformsBothGiveWhatTheFrontEndDoes) {
  const fs::path audio = write_audio(folder / "b.wav", noise(12345), 22050);
  const std::vector<float> expected = FrontEnd({})(read_audio(audio, 16000));
  for (const bool waveforms : {false, true}) {
    PrepareOptions options = options_for(line() + R"({"audio_filepath": "b.wav", "text": "ő"})");
    if (waveforms) options.front_end.reset();
    const Corpus corpus = corpus_from(options);
    Utterance utterance;
    corpus.read(0, std::nullopt, utterance);
    const float* buffer = utterance.features.data();
    corpus.read(1, std::nullopt, utterance);
    EXPECT_EQ(utterance.features, expected);
    EXPECT_EQ(utterance.features.data(), buffer);
    EXPECT_EQ(utterance.frames * 80, expected.size());
    EXPECT_EQ(utterance.id, "b");
    EXPECT_EQ(utterance.text, "ő");
    EXPECT_EQ(utterance.seconds, 12345 / 22050.0);
    EXPECT_EQ(corpus.total_seconds(), 1 + utterance.seconds);
    corpus.read(1, RandomKey{1}, utterance);
    EXPECT_EQ(utterance.features != expected, waveforms);
  }
}

TEST_F(Stores, KeepTheLanguagesThatUtterancesHave) {
  const Corpus corpus = corpus_of(line(R"("id": "a", "text": "x", "lang": "de")") +
                                  line(R"("id": "b", "text": "y")") +
                                  line(R"("id": "c", "text": "z", "language": "pt-BR")"));
  Utterance utterance;
  int index = 0;
  for (const char* language : {"de", "", "pt-BR"}) {
    corpus.read(index++, std::nullopt, utterance);
    EXPECT_EQ(utterance.language, language);
  }
}

TEST(PaddedFeatures, TheLastFrameStandsForAllThePadding) {
  const FrontEnd front_end({.kind = FrontEndConfig::Kind::kPadded,
                            .mel_bins = 20,
                            .fft_size = 400,
                            .preemphasis = 0,
                            .dither = 0,
                            .normalize = FrontEndConfig::Normalization::kNone,
                            .padded_frames = 100});
  for (const int length : {1, 160, 161, 3000}) {
    std::vector<float> samples = noise(length), features = front_end(samples);
    samples.resize(8000);
    const std::vector<float> expected = front_end(samples);
    while (features.size() < expected.size()) features.push_back(features[features.size() - 20]);
    EXPECT_THAT(features, testing::Pointwise(testing::FloatNear(1e-6), expected)) << length;
  }
}

TEST_F(Stores, CropsAreRandomPartsOfLongAudio) {
  const FrontEndConfig plain{.kind = FrontEndConfig::Kind::kWaveform,
                             .mel_bins = 1,
                             .hop = 1,
                             .dither = 0,
                             .normalize = FrontEndConfig::Normalization::kNone};
  const std::vector<float> whole = noise(16000);
  for (const bool waveforms : {false, true}) {
    PrepareOptions options = options_for(line() + spans(1));
    options.front_end = waveforms ? std::nullopt : std::optional(plain);
    prepare(options);
    const Corpus corpus({options.out}, plain, 0.25);
    EXPECT_EQ(corpus.total_seconds(), 0.26);
    EXPECT_EQ(features_of(corpus, 0), std::vector(whole.begin() + 6000, whole.begin() + 10000));
    EXPECT_EQ(features_of(corpus, 1).size(), 160);
    std::set<int64_t> quarters;
    for (uint64_t visit = 0; visit < 40; ++visit) {
      Utterance part;
      corpus.read(0, RandomKey{visit}, part);
      ASSERT_EQ(part.features.size(), 4000);
      EXPECT_EQ(part.frames, 4000);
      EXPECT_EQ(part.seconds, 0.25);
      quarters.insert((std::ranges::search(whole, part.features).begin() - whole.begin()) / 3001);
    }
    EXPECT_THAT(quarters, testing::ElementsAre(0, 1, 2, 3));
  }
}

TEST_F(Stores, WaveformsSuitAnyFrontEnd) {
  PrepareOptions options = options_for(spans(30));
  options.front_end.reset();
  prepare(options);
  const Corpus corpus({options.out}, {.sample_rate = 11025, .mel_bins = 20, .hop = 300});
  for (int i = 0; i < 30; ++i) EXPECT_EQ(features_of(corpus, i).size(), corpus.frames(i) * 20);
  EXPECT_EQ(corpus.frames(0), 1);
}

TEST_F(Stores, SeveralAreJoinedInOrderWithFewFilesOpen) {
  PrepareOptions first = options_for(spans(400));
  first.shard_bytes = 1;
  const PrepareOptions second = options_for(spans(2));
  prepare(first);
  prepare(second);
  const Corpus corpus({first.out, second.out}, {});
  EXPECT_EQ(corpus.fingerprint(), corpus_of(spans(400) + spans(2)).fingerprint());
  EXPECT_NE(corpus.fingerprint(), Corpus({second.out, first.out}, {}).fingerprint());
  int64_t visited = 0;
  corpus.for_each_text([&](int64_t index, std::string_view text) {
    EXPECT_EQ(index, visited++);
    EXPECT_EQ(text, fmt::format("say {}", index % 400));
    EXPECT_EQ(text, corpus.text(index));
  });
  EXPECT_EQ(visited, 402);
  EXPECT_LT(std::distance(fs::directory_iterator("/dev/fd"), {}), 300);
}

TEST_F(Stores, OneThatDoesNotSuitIsRefused) {
  const PrepareOptions options = options_for(spans(3));
  prepare(options);
  const auto why = [&](FrontEndConfig config) {
    return refusal_of([&] { Corpus({options.out}, config); });
  };
  EXPECT_THAT(why({.mel_bins = 128}), HasSubstr("features.mel_bins: 80 -> 128"));
  fs::resize_file(options.out / shard_file(0), 3000);
  EXPECT_THAT(why({}), AllOf(HasSubstr("shard-00000.h5"), HasSubstr("truncated")));
  fs::remove(options.out / shard_file(0));
  EXPECT_THAT(why({}), HasSubstr("missing"));
  write_file(options.out / kCatalogFile, R"({"format_version": 2})");
  EXPECT_THAT(why({}), HasSubstr("format version 2"));
  write_file(options.out / kCatalogFile, "{");
  EXPECT_THAT(why({}), HasSubstr("damaged"));
}

TEST_F(Stores, AFlippedBitIsCaughtAndNamed) {
  const PrepareOptions options = options_for(spans(3));
  const std::vector<float> features = features_of(corpus_from(options), 1);
  const fs::path shard = options.out / shard_file(0);
  const std::string whole = test::contents_of(shard);
  for (const std::string_view part :
       {std::string_view(reinterpret_cast<const char*>(features.data()), 64), {"say 1"}}) {
    std::string damaged = whole;
    damaged[whole.find(part)] ^= 1;
    write_file(shard, damaged);
    const Corpus corpus({options.out}, {});
    EXPECT_FALSE(features_of(corpus, 0).empty());
    EXPECT_THAT(refusal_of([&] { features_of(corpus, 1); }),
                AllOf(HasSubstr(shard.string()), HasSubstr("u1 fails its checksum")));
  }
}

class Loading : public Dataset {
 protected:
  Loader::Schedule schedule() {
    return [this](int64_t step) { return cut_into_groups(sampler.step(step), 3); };
  }

  Corpus corpus = corpus_of(spans(60));
  std::unique_ptr<Tokenizer> tokenizer = train_tokenizer({}, corpus);
  Sampler sampler{corpus, 1.0, 7};
};

TEST_F(Loading, BatchesFollowTheScheduleOnAnyThreads) {
  Sampler twin(corpus, 1.0, 7);
  for (const int threads : {1, 2, 4}) {
    Loader loader(
        corpus, *tokenizer, schedule(),
        {.first_step = 5, .last_step = 40, .seed = 9, .threads = threads, .prefetch = threads - 1});
    for (int64_t step = 5; step <= 40; ++step) {
      const Batch& batch = loader.next();
      ASSERT_EQ(batch.step, step);
      std::vector<int> sizes;
      size_t item = 0;
      for (const Group& group : cut_into_groups(twin.step(step), 3)) {
        sizes.push_back(static_cast<int>(group.size()));
        for (const Draw& draw : group) {
          const Utterance& utterance = batch.utterances.at(item++);
          EXPECT_EQ(utterance.features, features_of(corpus, draw.index));
          EXPECT_EQ(tokenizer->decode(utterance.tokens), corpus.text(draw.index));
          EXPECT_EQ(
              utterance.key.state,
              root_key(9, RandomPurpose::kUtterance).derive(step).derive(draw.position).state);
        }
      }
      EXPECT_EQ(batch.group_sizes, sizes);
      EXPECT_EQ(batch.utterances.size(), item);
    }
    EXPECT_THROW(loader.next(), Error);
  }
}

TEST_F(Loading, BuffersDoNotGrowToTheLongestUtterance) {
  Loader loader(corpus, *tokenizer, schedule(), {.last_step = 1000, .threads = 2});
  for (int step = 1; step <= 300; ++step) {
    for (const Utterance& utterance : loader.next().utterances) {
      ASSERT_LE(utterance.features.capacity(), utterance.features.size() * 5 / 4);
    }
  }
}

TEST_F(Loading, OnlyTrainingDithers) {
  PrepareOptions options = options_for(line());
  options.front_end.reset();
  const Corpus waveforms = corpus_from(options);
  const auto whole = [](int64_t) { return std::vector<Group>(1, {Draw{.frames = 100}}); };
  for (const bool training : {false, true}) {
    Loader loader(waveforms, *tokenizer, whole, {.last_step = 1, .training = training});
    EXPECT_EQ(loader.next().utterances[0].features != features_of(waveforms, 0), training);
  }
}

TEST_F(Loading, AnErrorComesOutAtItsOwnStep) {
  const auto faulty = [](int64_t step) {
    if (step == 2) refuse("no such step");
    return std::vector<Group>{};
  };
  Loader loader(corpus, *tokenizer, faulty, {.last_step = 9, .threads = 2});
  EXPECT_TRUE(loader.next().utterances.empty());
  EXPECT_EQ(refusal_of([&] { loader.next(); }), "no such step");

  fs::resize_file(folder / "store1" / shard_file(0), 100);
  Loader reading(corpus, *tokenizer, schedule(), {.last_step = 9});
  EXPECT_THAT(refusal_of([&] { reading.next(); }), HasSubstr("ends too early"));
}

}  // namespace
}  // namespace headroom::data
