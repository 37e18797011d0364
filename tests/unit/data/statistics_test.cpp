#include "data/prepare/inspection.h"
#include "data/prepare/tokenizer_training.h"
#include "data/text/characters.h"
#include "tests/unit/data/dataset.h"

namespace headroom::data {
namespace {

using test::refusal_of;
using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

class Stats : public Dataset {
 protected:
  static Inspection of(const fs::path& path, const Tokenizer* tokenizer = nullptr) {
    return inspect({path}, {}, tokenizer, 2);
  }
};

TEST_F(Stats, OfACorpusThatCanBeCountedByHand) {
  write_audio(folder / "b.wav", noise(32000), 8000);
  const PrepareOptions options =
      options_for(line(R"("id": "whole", "text": "aa aa")") + line(R"("id": "twin", "text": "é")") +
                  line(R"("id": "half", "text": "aa aa", "duration": 0.5)") +
                  line(R"("id": "half", "offset": 0.5, "text": "")") +
                  R"({"id": "long", "audio_filepath": "b.wav", "text": "a a"})");
  prepare(options);
  for (const fs::path& path : {options.sources[0], options.out}) {
    const Statistics s = of(path).statistics;
    EXPECT_THAT(s.total, FieldsAre(5, 7.0));
    EXPECT_EQ(s.words, 7);
    EXPECT_EQ(s.characters, 14);
    EXPECT_EQ(s.empty_transcripts, 1);
    EXPECT_EQ(s.duration.min, 0.5);
    EXPECT_EQ(s.duration.mean, 1.4);
    EXPECT_EQ(s.duration.p50, 1);
    EXPECT_DOUBLE_EQ(s.duration.p99, 3.88);
    EXPECT_EQ(s.duration.max, 4);
    EXPECT_EQ(s.tokens_per_second.p50, 3);  // Of 0.75, 1, 5 and 10.
    EXPECT_THAT(s.histogram,
                ElementsAre(FieldsAre(0.5, 1, FieldsAre(2, 1)), FieldsAre(1, 2, FieldsAre(2, 2)),
                            FieldsAre(2, 3, FieldsAre(0, 0)), FieldsAre(3, 4, FieldsAre(0, 0)),
                            FieldsAre(4, 6, FieldsAre(1, 4))));
    EXPECT_THAT(s.sample_rates.at(8000), FieldsAre(1, 4));
    EXPECT_THAT(s.rare_characters, ElementsAre(FieldsAre(U'é', 1)));
    EXPECT_EQ(s.repeated_ids.count, 1);
    EXPECT_THAT(s.repeated_audio.largest, ElementsAre(FieldsAre(2, ElementsAre("twin", "whole"))));
    EXPECT_THAT(s.repeated_texts.largest, ElementsAre(FieldsAre(2, ElementsAre("half", "whole"))));
    EXPECT_THAT(s.longest[0], FieldsAre("long", 4, 3));
    EXPECT_THAT(s.fastest[0], FieldsAre("half", 0.5, 5));
    EXPECT_EQ(s.slowest[0].id, "long");
  }
}

TEST_F(Stats, FindsTheBadEntriesThatPrepareDoes) {
  PrepareOptions options = options_for(line() + "{\n" + line(R"("offset": 9, "text": "x")") +
                                       line(R"("duration": 0.001, "text": "x")"));
  options.on_bad = OnBad::kSkip;
  prepare(options);
  const Inspection source = of(options.sources[0]), store = of(options.out);
  EXPECT_EQ(source.newly_bad, 3);
  EXPECT_EQ(store.newly_bad, 0);
  EXPECT_EQ(store.skipped, 3);
  EXPECT_EQ(source.report.listing(), store.report.listing());
}

TEST_F(Stats, NamesTheShardOfAnyFlippedBit) {
  const PrepareOptions options = options_for(spans(4));
  prepare(options);
  const fs::path shard = options.out / shard_file(0);
  const std::string whole = test::contents_of(shard);
  const ShardLayout layout(shard, 80);
  for (const Hdf5File::Extent array :
       {layout.lengths, layout.checksums, layout.values.rows, layout.values.offsets,
        layout.ids.rows, layout.ids.offsets, layout.texts.rows, layout.texts.offsets}) {
    for (int trial = 0; trial < 5; ++trial) {
      const RandomKey key = RandomKey{}.derive(array.start).derive(trial);
      std::string damaged = whole;
      damaged[array.start + key.below(array.bytes, 0)] ^= static_cast<char>(1 << key.below(8, 1));
      folder.write(shard, damaged);
      EXPECT_THAT(refusal_of([&] { of(options.out); }),
                  AllOf(HasSubstr(shard.string()), HasSubstr("corrupt")));
    }
  }
}

TEST_F(Stats, AFlipInHdf5sOwnBytesIsNamedOrHarmless) {
  const PrepareOptions options = options_for(line(R"("duration": 0.01, "text": "x")"));
  const uint64_t expected = corpus_from(options).fingerprint();
  const fs::path shard = options.out / shard_file(0);
  const std::string whole = test::contents_of(shard);
  for (size_t byte = 0; byte < whole.size(); byte += 7) {
    std::string damaged = whole;
    damaged[byte] ^= static_cast<char>(1 << byte % 8);
    folder.write(shard, damaged);
    try {
      of(options.out);
      ASSERT_EQ(Corpus({options.out}, {}).fingerprint(), expected) << byte;
    } catch (const Error& error) {
      ASSERT_EQ(error.status(), ExitStatus::kRefused) << error.what();
      ASSERT_THAT(error.what(), HasSubstr(shard.string()));
    }
  }
}

TEST_F(Stats, OneUnknownCharacterAmongManyTranscriptsIsShown) {
  const PrepareOptions options = options_for(spans(30) + line(R"("text": "say ñ")"));
  const Corpus corpus = corpus_from(options);
  const std::u32string alphabet = U" 0123456789asy";
  const auto tokenizer = character_tokenizer({alphabet.begin(), alphabet.end()});
  EXPECT_THAT(of(options.out, tokenizer.get()).statistics.unknown_characters,
              ElementsAre(FieldsAre(U'ñ', 1)));
  testing::internal::CaptureStderr();
  report_unknown_characters(*tokenizer, corpus);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("'ñ' (U+00F1) x1"));
}

}  // namespace
}  // namespace headroom::data
