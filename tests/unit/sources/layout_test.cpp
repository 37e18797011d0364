#include "data/sources/paths.h"
#include "tests/unit/sources/sources.h"

namespace headroom::data {
namespace {

using Layouts = Corpora;
constexpr SourceOptions kWithCommands{.run_commands = true};

TEST_F(Layouts, AllGiveTheSameStore) {
  const auto clip = [&](const char* name, int first) {
    return contents_of(write_audio(folder / name, part(first, 4000)));
  };
  const std::string u1 = clip("u1.wav", 4000), u2 = clip("u2.wav", 8000);
  const std::string nemo =
      line(R"("id": "u1", "text": "HI YOU", "offset": 0.25, "duration": 0.25)") +
      line(R"("id": "u2", "text": "", "offset": 0.5, "duration": 0.25)");
  folder.write("set/audio_3.tar", packed({{"a.wav", wav()}}));
  folder.write(
      "set/tarred_audio_manifest.json",
      replaced(nemo, R"(a.wav", "id": "u2")", R"(a-sub1.wav", "shard_id": 3, "id": "u2")"));
  folder.write("data/kaldi/wav.scp", "r a.wav\n");
  folder.write("data/kaldi/segments", "u1 r 0.25 0.5\nu2 r 0.5 0.75 0\n");
  folder.write("data/kaldi/text", "u2\nu1\tHI YOU\n");
  const std::string cuts = cut(R"({"id": "u2", "start": 0.25, "duration": 0.25, "text": ""}, )"
                               R"({"id": "u1", "start": 0, "duration": 0.25, "text": "HI YOU"})");
  folder.write("shar/cuts.000000.jsonl.gz",
               gzipped(replaced(replaced(cuts, "file", "shar"), R"("c", "start": 0.25)",
                                R"("c.1", "start": 0)")));
  write_audio(folder / "c.wav", part(4000, 8000));
  folder.write("shar/recording.000000.tar",
               packed({{"c.1.wav", contents_of(folder / "c.wav")}, {"c.1.json", "{}"}}));
  const std::string tsv = folder.path().string() + "\nu1.wav\t4000\nu2.wav\t4000\n";
  folder.write("letters.ltr", "H I | Y O U |\n\n");
  folder.write("words.wrd", "HI YOU\r\n\r\n");
  folder.write("split/1/2/1-2.trans.txt", "u1 HI YOU\nu2\n");
  folder.write("split/1/2/u1.flac", u1);
  folder.write("split/1/2/u2.wav", u2);

  const uint64_t expected = corpus_of(nemo).fingerprint();
  for (const fs::path& source :
       {folder / "set", folder / "set/tarred_audio_manifest.json", folder / "data/kaldi",
        folder / "data/kaldi/wav.scp", folder.write("data/cuts.jsonl.gz", gzipped(cuts)),
        folder / "shar", folder / "shar/cuts.{000000..000000}.jsonl.gz", folder / "split",
        folder.write("letters.tsv", tsv), folder.write("words.tsv", tsv),
        folder.write("table.txt", "path\tsentence\nu1.wav\tHI YOU\nu2.wav\t\n")}) {
    PrepareOptions options = options_for("");
    options.sources = {source};
    options.threads = 2;
    const Corpus corpus = corpus_from(options);
    EXPECT_EQ(corpus.fingerprint(), expected) << source;
    EXPECT_EQ(corpus.id(1), "u2") << source;
  }
  EXPECT_EQ(read_all(folder / "split", {.text_case = SourceOptions::TextCase::kLower})[0].text,
            "hi you");
}

TEST_F(Layouts, WhatIsNoSourceIsRefusedWithWhatWouldBe) {
  folder.write("voice/train.tsv", "");
  folder.write("voice/dev.tsv", "");
  EXPECT_THAT(why_stopped(folder / "voice"), HasSubstr("such as dev.tsv, train.tsv"));
  folder.write("all/dev/1/2/1-2.trans.txt", "");
  folder.write("all/test/1/2/1-2.trans.txt", "");
  EXPECT_THAT(why_stopped(folder / "all"), HasSubstr("several splits"));
  EXPECT_THAT(why_stopped(folder.write("s.jsonl", R"({"id": "u", "recording_id": "r"})")),
              HasSubstr("lhotse cut simple"));
  EXPECT_THAT(why_stopped(folder.write("audio_0.tar", packed({{"a", "a"}}))),
              HasSubstr("an archive"));
  EXPECT_THAT(why_stopped(folder.write("c.yaml", "input_cfg:\n- manifest_filepath: m.json\n")),
              HasSubstr("NeMo config"));
}

TEST_F(Layouts, RangesExpandInEveryBracket) {
  for (const char* range : {"{9..10}", "_OP_9..10_CL_", "(9..10)", "[9..10]", "<9..10>"}) {
    EXPECT_THAT(expand_list(fmt::format("../m_{}.json", range)),
                ElementsAre("../m_9.json", "../m_10.json"));
  }
  EXPECT_THAT(expand_list("{09..10}/{1..1}"), ElementsAre("09/1", "10/1"));
  EXPECT_THAT(refusal_of([] { expand_list("{2..1}"); }), HasSubstr("must ascend"));
}

TEST_F(Layouts, TarredSetsInBucketsAndWithoutShardIds) {
  folder.write("set/bucket2/audio_0.tar", packed({{"x.wav", "other"}}));
  folder.write("set/bucket2/audio_1.tar", packed({{"./a.wav", wav()}}));
  folder.write(
      "set/bucket2/tarred_audio_manifest.json",
      line() + line(R"("shard_id": 0, "text": "x")") + line(R"("shard_id": 7, "text": "x")"));
  folder.write("set/bucket10/audio_0.tar", packed({{"a.wav", wav()}}));
  folder.write("set/bucket10/tarred_audio_manifest.json", line(R"("source_audio_offset": 9)"));
  const std::vector<Got> got = read_all(folder / "set");
  ASSERT_EQ(got.size(), 4);
  EXPECT_EQ(got[0], (Got{"a", "x", noise(16000)}));
  EXPECT_THAT(got[1].problem, HasSubstr("audio_0.tar has no member a.wav"));
  EXPECT_THAT(got[2].problem, HasSubstr("audio_7.tar: No such file"));
  EXPECT_EQ(got[3], (Got{"a", "", noise(16000)}));
}

TEST_F(Layouts, KaldiNamesTheFileThatIsAtFault) {
  folder.write("k/wav.scp", "r a.wav\nq s3://b/a.wav\n");
  folder.write(
      "k/segments",
      "a r 0.5 -1\nb r 0.5 0.2\nc none 0 1\nd r 0 1\ne r 0 1\nf r 0\ng q 0 1\nh r 0 0.95\n");
  folder.write("k/text", "a x\nb x\nc x\ne \xE9\nf x\ng x\nh y\nz x\n");
  const std::vector<Got> got = read_all(folder / "k");
  EXPECT_EQ(got.at(0), (Got{"a", "x", part(8000, 8000)}));
  EXPECT_EQ(got.at(7), (Got{"h", "y", part(0, 15200)}));
  EXPECT_THAT(problems_of(folder / "k"),
              AllOf(HasSubstr("segments:2: bad field: the segment ends at 0.2"),
                    HasSubstr("segments:3: missing audio: the recording `none`"),
                    HasSubstr("segments:4: missing transcript"), HasSubstr("text:4: bad UTF-8"),
                    HasSubstr("segments:6: bad field: this is not a segment"),
                    HasSubstr("wav.scp:2: URL"), HasSubstr("text:8: missing audio: `z`")));
}

TEST_F(Layouts, KaldiReadsWavInArksAndCropsNothingByItsDurations) {
  folder.write("w.ark", "u " + wav() + "v " + wav());
  folder.write("k/wav.scp", fmt::format("u w.ark:2\nv w.ark:{}\n", wav().size() + 4));
  folder.write("k/utt2dur", "u 0.5\n");
  EXPECT_THAT(read_all(folder / "k"),
              ElementsAre(Got{"u", "", noise(16000)}, Got{"v", "", noise(16000)}));
}

TEST_F(Layouts, KaldiTakesFeaturesIfTheAudioIsOutOfReach) {
  folder.write("f.ark", "u  [\n 1 2 3\n 4 5 6 ]\n");
  folder.write("k/feats.scp", "u f.ark:2[1:1,1:2]\n");
  const auto values_with = [&](const char* recording, const SourceOptions& options) {
    folder.write("k/wav.scp", fmt::format("u {}\n", recording));
    return read_all(folder / "k", options).at(0).values;
  };
  EXPECT_EQ(values_with("a.wav", {}), noise(16000));
  EXPECT_THAT(values_with("a.wav", {.prefer = SourceOptions::Prefer::kFeatures}),
              ElementsAre(5, 6));
  EXPECT_THAT(values_with("none.wav", {}), ElementsAre(5, 6));
  EXPECT_THAT(values_with("false |", {}), ElementsAre(5, 6));

  fs::rename(folder / "f.ark", folder / "raw_mfcc_k.1.ark");
  folder.write("k/feats.scp", "u raw_mfcc_k.1.ark:2\n");
  EXPECT_THAT(refusal_of([&] { prepare({.sources = {folder / "k"}, .out = folder / "out"}); }),
              HasSubstr("the kind `mfcc`"));
}

TEST_F(Layouts, ACommandRunsOnceForAllItsSegments) {
  folder.write("k/wav.scp",
               fmt::format("r cd '{}'; echo >>runs; cat a.wav |\n", folder.path().string()));
  std::string segments;
  for (int i = 100; i < 700; ++i) segments += fmt::format("u{0} r 0.{0} 0.9\n", i);
  folder.write("k/segments", segments);
  EXPECT_EQ(prepare({.sources = {folder / "k"},
                     .out = folder / "out",
                     .threads = 3,
                     .source_options = kWithCommands})
                .utterances,
            600);
  EXPECT_EQ(contents_of(folder / "runs"), "\n");
}

TEST_F(Layouts, ACommandThatFailsIsNamedWithWhatItSaid) {
  const std::string cat = fmt::format("cat '{}'", (folder / "a.wav").string());
  folder.write("k/wav.scp", fmt::format("u ({0}; echo lost sync >&2; exit 3) | cat |\nv true |\n"
                                        "w {0} /dev/zero | head -c {1} |\n",
                                        cat, wav().size()));
  const std::vector<Got> got = read_all(folder / "k", kWithCommands);
  EXPECT_THAT(got.at(0).problem, HasSubstr("status 3 (lost sync)"));
  EXPECT_THAT(got.at(1).problem, HasSubstr("the output of `true` is empty"));
  EXPECT_EQ(got.at(2).values, noise(16000));
  folder.write("k/wav.scp", "u no-such-decoder a.sph |\n");
  EXPECT_THAT(why_stopped(folder / "k", kWithCommands), HasSubstr("Install the program"));
}

TEST_F(Layouts, FairseqWithoutTextWithSlicesAndAfterAMove) {
  folder.write("all.zip", "PK" + wav() + "more");
  const fs::path tsv = folder.write(
      "train.tsv",
      fmt::format("/old/place\na.wav\t3\n\nall.zip:2:{0}\t16000\nall.zip:9:{0}\t1\na.wav",
                  wav().size()));
  const std::vector<Got> got = read_all(tsv);
  EXPECT_EQ(got.at(0), (Got{"a", "", noise(16000)}));
  EXPECT_EQ(got.at(1), (Got{"all:2", "", noise(16000)}));
  EXPECT_THAT(got.at(2).problem, HasSubstr("all.zip is truncated"));
  EXPECT_THAT(got.at(3).problem, HasSubstr("train.tsv:6: bad field"));

  for (const char* labels : {"a\nb\nc\nd", "\na\n\nb\n\nc\n\nd\n\n", "\nb\n\n\n\n"}) {
    folder.write("train.wrd", labels);
    EXPECT_EQ(read_all(tsv).at(1).text, "b") << labels;
  }
}

TEST_F(Layouts, LibriSpeechReportsWhatAChapterLacks) {
  folder.write("split/1/2/1-2.trans.txt", "1-2-0 HI\n");
  folder.write("split/1/3/1-3-0.flac", wav());
  EXPECT_THAT(problems_of(folder / "split"), AllOf(HasSubstr("1-2.trans.txt:1: missing audio"),
                                                   HasSubstr("3:0: missing transcript")));
}

TEST_F(Layouts, LibriSpeechIsItsManifest) {
  SKIP_WITHOUT_FIXTURES();
  const fs::path speech = test::fixtures_folder() / "speech/librispeech";
  EXPECT_EQ(read_all(speech / "test-other", {.text_case = SourceOptions::TextCase::kLower}),
            read_all(speech / "manifest.jsonl"));
}

}  // namespace
}  // namespace headroom::data
