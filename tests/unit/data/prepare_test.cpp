#include "base/error.h"
#include "base/unicode.h"
#include "io/text_file.h"
#include "tests/unit/data/dataset.h"

namespace headroom::data {
namespace {

using test::refusal_of;
using testing::AllOf;
using testing::HasSubstr;

class Prepare : public Dataset {
 protected:
  std::string refusal_for(const std::string& manifest) {
    const PrepareOptions options = options_for(manifest);
    std::string message = refusal_of([&] { prepare(options); });
    EXPECT_FALSE(fs::exists(options.out));
    return message;
  }

  static StoreSummary prepare_on_ranks(const PrepareOptions& options, int ranks) {
    Preparation root(options);
    const ImportPlan plan = root.begin();
    for (int rank = ranks - 1; rank >= 0; --rank)
      Preparation(options).write_share(plan, rank, ranks);
    EXPECT_FALSE(is_store(options.out));
    return root.finish();
  }
};

std::string utf16(std::string_view text, bool big_endian) {
  std::string bytes;
  const auto put = [&](char32_t unit) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  };
  for (const char32_t point : code_points(text)) {
    if (point > 0xFFFF) put(0xD800 + ((point - 0x10000) >> 10));
    put(point > 0xFFFF ? 0xDC00 + (point & 0x3FF) : point);
  }
  return bytes;
}

TEST_F(Prepare, ReadsAManifestHoweverItWasSaved) {
  const std::string a = R"({"audio_filepath": "a.wav", "duration": 0.5, "text": "café 𝄞, \"]"})";
  const std::string b = R"({"audio_filepath": "a.wav", "duration": 1.0, "text": "7"})";
  const std::string clean = a + "\n" + b + "\n";
  const std::string mark = "\uFEFF";
  const uint64_t expected = corpus_of(clean).fingerprint();
  const std::vector<std::string> variants = {
      mark + a + "\n" + mark + b,
      a + "\r\n" + b + "\r\n",
      a + "\r" + b,
      "\n  \n" + a + "\n\n\t" + b + " \n\n",
      mark + "[" + a + "," + b + "]",
      "[\n  " + a + ",\n  " + b + "\n]\n",
      utf16(mark + clean, false),
      utf16(mark + clean, true),
      a + "\n" + line(R"("duration": "1.0", "Text": 7, "offset": null)"),
      a + "\n" + line(R"("normalized_text": " 7\t", "speaker": [1, {}])"),
      clean + line(R"("_skipme": "too noisy")"),
      line(R"("duration": 0.5, "text": "cafe\u0301  𝄞, \"]", "_skipme": 0)") + b};
  for (const std::string& variant : variants) {
    EXPECT_EQ(corpus_of(variant).fingerprint(), expected) << variant;
  }
}

TEST_F(Prepare, TakesIdsAndTextsFromWhereNemoHasThem) {
  folder.write("words.txt", "from a\r\nfile\r\n");
  const Corpus corpus = corpus_of(
      line(R"("id": 12, "text_filepath": "words.txt")") + line(R"("offset": 0.25, "text": "")") +
      R"({"audio_filepath": "no.wav", "audio_filename": "a.wav", "text": ""})");
  EXPECT_EQ(corpus.id(0), "12");
  EXPECT_EQ(corpus.text(0), "from a file");
  EXPECT_EQ(corpus.id(1), "a@0.25");
  EXPECT_EQ(corpus.text(1), "");
  EXPECT_EQ(corpus.seconds(1), 0.75);
  EXPECT_EQ(corpus.id(2), "a");
}

TEST_F(Prepare, NamesEachBadEntryByFileLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"{\"audio_filepath\": \"a.wav\"\n", "not valid JSON"},
      {line(R"("duration": NaN)"), "`duration` is NaN"},
      {"12\n", "not a JSON object"},
      {"{}\n", "no `audio_filepath`"},
      {line("\"text\": \"caf\xE9\""), "not valid UTF-8"},
      {line(R"("duration": -1)"), "`duration` is -1"},
      {line(R"("duration": "1,5")"), "`duration` is \"1,5\""},
      {line(R"("offset": "NaN")"), "`offset` is"},
      {line(R"("offset": 1e999)"), "too large"},
      {line(R"("text": "x", "offset": 2)"), "the offset is 2 s"},
      {line(R"("text": "x", "duration": 0.005)"), "less than one frame"},
      {line(R"("text": ["a"])"), "`text` is"},
      {line(R"("channel": 0.5)"), "`channel` is"},
      {line(R"("text_filepath": "none.txt")"), "none.txt"},
      {line(R"("token_labels": [1])"), "`token_labels`"},
      {line(R"("text": "x", "audio_filename": "none.wav")"), "none.wav"},
      {line(R"("audio_filename": "s3://bucket/a.wav")"), "a URL"},
      {line("\"x\": " + std::string(100, '[') + std::string(100, ']')), "nested 64 deep"},
      {line("\"text\": \"" + std::string(io::kMaxLineBytes, 'a') + "\""), "a line may have"}};
  for (const auto& bad : cases) {
    EXPECT_THAT(refusal_for(line() + "\r\n" + bad.first + line()),
                AllOf(HasSubstr("1 bad entry"), HasSubstr(".jsonl:3: "), HasSubstr(bad.second),
                      HasSubstr("data.on_bad=skip")));
  }
}

TEST_F(Prepare, RefusesWhatIsNoManifest) {
  EXPECT_THAT(refusal_for("\n"), HasSubstr("no entries"));
  EXPECT_THAT(refusal_for("[]"), HasSubstr("no entries"));
  EXPECT_THAT(refusal_for("[" + line() + ","), HasSubstr("truncated"));
  EXPECT_THAT(refusal_for("version https://git-lfs.github.com/spec/v1\n"), HasSubstr("Git LFS"));
  EXPECT_THAT(refusal_for("\x1F\x8B\x08\x08stamp"), HasSubstr("gzip file is truncated"));
  EXPECT_THAT(refusal_for(test::contents_of(folder / "a.wav")), HasSubstr("not UTF-8 or UTF-16"));
  EXPECT_THAT(refusal_for(utf16(line(), false)), HasSubstr("lacks the byte-order mark"));
  EXPECT_THAT(refusal_for(utf16("\uFEFF" + line(), true) + "\xD8\x01\x01\x01"),
              HasSubstr(".jsonl:2: this is not valid text"));
  EXPECT_THAT(refusal_for(R"({"audio_filepath": "elsewhere/a.wav"})"),
              AllOf(HasSubstr(folder.path().string()), HasSubstr(fs::current_path().string())));
  EXPECT_THAT(refusal_of([&] { prepare({.sources = {folder / "none"}, .out = folder / "out"}); }),
              HasSubstr("No such file"));
}

TEST_F(Prepare, RefusesBrokenLinesBeforeTheSharesBegin) {
  Preparation preparation(options_for(line() + "{\n" + line(R"("offset": 9, "text": "x")")));
  EXPECT_THAT(refusal_of([&] { preparation.begin(); }),
              HasSubstr("2 bad entries (1 bad JSON, 1 offset past the end)"));
}

TEST_F(Prepare, GathersTheBadEntriesOfAllRanks) {
  const std::string bad = line(R"("offset": 9, "text": "x")");
  PrepareOptions options = options_for(bad + spans(7) + bad);
  EXPECT_THAT(refusal_of([&] { prepare_on_ranks(options, 3); }),
              AllOf(HasSubstr(".jsonl:1: "), HasSubstr(".jsonl:9: ")));

  options.on_bad = OnBad::kSkip;
  const StoreSummary summary = prepare_on_ranks(options, 3);
  EXPECT_EQ(summary.utterances, 7);
  EXPECT_EQ(summary.skipped, 2);
  EXPECT_THAT(test::contents_of(options.out / kRejectsFile),
              AllOf(HasSubstr("\"line\":1,"), HasSubstr("\"line\":9,")));
  options.on_bad = OnBad::kStop;
  EXPECT_THAT(refusal_of([&] { prepare(options); }), HasSubstr("leaves out bad entries"));
}

TEST_F(Prepare, PutsALongListOfBadEntriesInAFile) {
  std::string manifest = line();
  for (int i = 0; i < 60; ++i) manifest += "?\n";
  const PrepareOptions options = options_for(manifest);
  const fs::path list = options.out / "unfinished-import" / kRejectsFile;
  EXPECT_THAT(refusal_of([&] { prepare(options); }), HasSubstr("and 10 more. " + list.string()));
  EXPECT_THAT(test::contents_of(list), HasSubstr("\"line\":61,"));
}

TEST_F(Prepare, GivesTheSameCorpusOnAnyRanksThreadsAndShards) {
  const uint64_t expected = corpus_of(spans(600)).fingerprint();
  for (const int ranks : {1, 2, 5}) {
    PrepareOptions options = options_for(spans(600));
    options.threads = 6 - ranks;
    options.shard_bytes = 100'000 * ranks;
    prepare_on_ranks(options, ranks);
    const Corpus corpus({options.out}, {});
    EXPECT_EQ(corpus.fingerprint(), expected);
    EXPECT_EQ(corpus.id(599), "u599");
  }
  EXPECT_EQ(prepare_on_ranks(options_for(line()), 4).utterances, 1);
}

TEST_F(Prepare, ReadsACommaSeparatedListOfManifests) {
  PrepareOptions options = options_for(spans(2));
  options.sources[0] += "," + folder.write("second.jsonl", spans(3)).string();
  EXPECT_EQ(prepare(options).utterances, 5);
}

TEST_F(Prepare, ReusesItsOwnStoreAndDeletesNothingElse) {
  PrepareOptions options = options_for(spans(3));
  fs::create_directory(options.out);
  prepare(options);
  fs::remove(folder / "a.wav");
  options.front_end = FrontEndConfig{.dither = 0};
  EXPECT_EQ(Preparation(options).why_outdated(true), std::nullopt);
  EXPECT_EQ(prepare(options).utterances, 3);

  const auto why = [&] { return refusal_of([&] { prepare(options); }); };
  options.front_end = FrontEndConfig{.mel_bins = 64};
  EXPECT_THAT(why(), HasSubstr("features.mel_bins: 80 -> 64"));
  options.front_end.reset();
  EXPECT_THAT(why(), HasSubstr("holds features"));
  options.sources = {folder.write("other.jsonl", spans(4))};
  EXPECT_THAT(why(), HasSubstr("other manifests"));
  EXPECT_EQ(Corpus({options.out}, {}).size(), 3);
  for (const fs::path& taken : {folder.path(), options.sources[0]}) {
    options.out = taken;
    EXPECT_THAT(why(), HasSubstr("something else is here"));
  }
}

TEST_F(Prepare, WarnsOnceOfEachThingThatItPutRight) {
  write_audio(folder / "b.wav", noise(16000), 8000, kFloatWav, 2);
  const std::string stereo = R"({"audio_filepath": "b.wav", "duration": 3, "text": ""})"
                             "\n";
  testing::internal::CaptureStderr();
  prepare(options_for(line(R"("text": "x", "duration": 0.5)") + stereo + stereo + spans(3)));
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              AllOf(HasSubstr("1 of the utterances had more audio"),
                    HasSubstr("2 of the utterances had less audio"),
                    HasSubstr("2 of the utterances had several channels"),
                    HasSubstr("2 of the utterances had a rate of 8000 Hz"),
                    HasSubstr("2 of the utterances had an empty transcript")));
}

TEST_F(Prepare, AnyDamagedManifestIsReadOrRefused) {
  const std::vector<std::string> originals = {spans(3), "[" + line() + "," + line() + "]",
                                              utf16("\uFEFF" + spans(3), false)};
  for (int trial = 0; trial < 150; ++trial) {
    const RandomKey key = RandomKey{}.derive(trial);
    std::string manifest = originals[trial % 3];
    for (int i = 0; i < 2; ++i) {
      constexpr std::string_view kBytes("{}[]\",:\\\n\r-e9\0\xD8\xFF", 16);
      manifest[key.below(manifest.size(), 2 * i)] = kBytes[key.below(kBytes.size(), 2 * i + 1)];
    }
    PrepareOptions options = options_for(manifest);
    options.on_bad = OnBad::kSkip;
    try {
      EXPECT_LE(corpus_from(options).size(), 3);
    } catch (const Error& error) {
      EXPECT_EQ(error.status(), ExitStatus::kRefused) << error.what();
    }
  }
}

TEST_F(Prepare, KeepsEveryRecordingOfTheSpokenDigits) {
  SKIP_WITHOUT_FIXTURES();
  const StoreSummary summary = prepare(
      {.sources = {test::fixtures_folder() / "speech/fsdd/test.jsonl"}, .out = folder / "out"});
  EXPECT_EQ(summary.utterances, 300);
  EXPECT_NEAR(summary.seconds, 129.3, 0.05);
}

}  // namespace
}  // namespace headroom::data
