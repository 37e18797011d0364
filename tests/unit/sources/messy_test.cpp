// Data as people really have it. Each gives the clean data's result, or a message with the cause.
#include "base/unicode.h"
#include "tests/unit/data/read_audio.h"
#include "tests/unit/sources/sources.h"

namespace headroom::data {
namespace {

class Messy : public Corpora {
 protected:
  fs::path manifest(const std::string& text) const { return folder.write("m.json", text); }

  fs::path tarred(const std::string& tar) const {
    folder.write("set/audio_0.tar", tar);
    return folder.write("set/tarred_audio_manifest.json", line(R"("shard_id": 0)")).parent_path();
  }

  std::string warnings_for(const std::string& lines) {
    testing::internal::CaptureStderr();
    prepare(options_for(lines));
    return testing::internal::GetCapturedStderr();
  }

  const std::string first = line(R"("text": "x", "duration": 0.5)");
  const std::string second = line(R"("text": "y", "offset": 0.5)");
  const std::vector<Got> clean = {{"a", "x", part(0, 8000)}, {"a@0.5", "y", part(8000, 8000)}};
};

TEST_F(Messy, MarksLineEndsGzipMembersAndArraysAreRead) {
  const std::string both = first + second;
  for (const std::string& saved : std::vector<std::string>{
           "\uFEFF" + both, replaced(both, "\n", "\r\n"), "\n\n" + first + " \t\n" + second + "\n",
           both.substr(0, both.size() - 1), utf16(both), gzipped(first) + gzipped(second),
           gzipped(utf16(both)), "[" + first + "," + second + "]", replaced(both, "}\n", "},\n"),
           replaced(replaced(both, "{", "{\n  "), "}", "\n}"),
           replaced(both, "}", R"(, "wer": NaN, "snr": -Infinity})")}) {
    EXPECT_EQ(read_all(manifest(saved)), clean) << saved;
  }
}

TEST_F(Messy, BadJsonOrUtf8IsOneBadEntry) {
  const std::vector<Got> got =
      read_all(manifest("A title\n" + first + "{\"audio_filepath\": \n" +
                        line("\"text\": \"\xE9\"") + line(R"("text": NaN)") + second));
  ASSERT_EQ(got.size(), 6);
  EXPECT_THAT(got[0].problem, HasSubstr("m.json:1: bad JSON"));
  EXPECT_THAT(got[2].problem, HasSubstr("m.json:3: bad JSON"));
  EXPECT_THAT(got[3].problem, HasSubstr("m.json:4: bad UTF-8"));
  EXPECT_THAT(got[4].problem, HasSubstr("m.json:5: bad field: `text` is NaN"));
  EXPECT_EQ((std::vector{got[1], got[5]}), clean);
}

TEST_F(Messy, ATruncatedGzipOrTarAndAnLfsPointerStop) {
  const std::string gzip = gzipped(first + second), tar = packed({{"a.wav", wav()}, {"b", "b"}});
  EXPECT_THAT(why_stopped(manifest(gzip.substr(0, gzip.size() - 5))), HasSubstr("is truncated"));
  EXPECT_THAT(why_stopped(manifest(replaced(gzip, gzip.substr(20, 4), "XXXX"))),
              HasSubstr("this gzip file is"));
  // Within a member, between two, and before the first.
  for (const size_t bytes : {size_t{2048}, tar.size() - 2048, size_t{0}}) {
    EXPECT_THAT(why_stopped(tarred(tar.substr(0, bytes))),
                HasSubstr("audio_0.tar: this archive is truncated"));
  }
  const std::string pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n";
  EXPECT_THAT(why_stopped(manifest(pointer)), HasSubstr("m.json is a Git LFS pointer"));
  EXPECT_THAT(why_stopped(tarred(pointer)), HasSubstr("audio_0.tar is a Git LFS pointer"));
}

TEST_F(Messy, AMissingDurationIsProbedAndAQuotedOneParsed) {
  EXPECT_EQ(read_all(manifest(line(R"("text": "x", "duration": "0.5")") +
                              line(R"("text": "y", "offset": " 5e-1", "duration": "")"))),
            clean);
}

TEST_F(Messy, ImpossibleTimesAreBadEntries) {
  EXPECT_THAT(
      problems_of(
          manifest(line(R"("duration": -1)") + line(R"("offset": NaN)") + line(R"("offset": 1)"))),
      AllOf(HasSubstr(":1: bad field: `duration` is -1"),
            HasSubstr(":2: bad field: `offset` is NaN"), HasSubstr(":3: offset past the end")));
}

TEST_F(Messy, AudioOffItsStatedLength) {
  const auto samples_for = [&](const char* duration) {
    return read_all(manifest(line(fmt::format(R"("duration": {})", duration))))[0].values.size();
  };
  EXPECT_EQ(samples_for("0.91"), 16000);
  EXPECT_EQ(samples_for("0.8"), 12800);
  EXPECT_EQ(samples_for("5"), 16000);
  EXPECT_THAT(warnings_for(line(R"("duration": 0.8)")), HasSubstr("were cropped"));
  EXPECT_THAT(warnings_for(line(R"("duration": 5)")), HasSubstr("had less audio"));
  EXPECT_THAT(warnings_for(line(R"("duration": 0.8, "offset": 0, "text": "x")") +
                           line(R"("duration": 1.09, "text": "x")")),
              testing::Not(HasSubstr("of the utterances")));
}

TEST_F(Messy, ADummyWavLengthGivesTheBytesPresent) {
  const fs::path samples = samples_folder() / "audio";
  EXPECT_EQ(read_audio(samples / "piped.wav", 8000), read_audio(samples / "tone.wav", 8000));
}

TEST_F(Messy, MissingEmptyAndCorruptAudioAreBadEntries) {
  folder.write("empty.wav", "");
  folder.write("half.wav", wav().substr(0, 30000));
  folder.write("page.wav", "<html>Not found</html>");
  EXPECT_THAT(problems_of(folder.write("t.csv", "path\nnone.wav\nempty.wav\nhalf.wav\npage.wav\n")),
              AllOf(HasSubstr(":2: missing audio"), HasSubstr(":3: empty audio"),
                    HasSubstr(":4: corrupt audio"), HasSubstr("is truncated"),
                    HasSubstr(":5: corrupt audio")));
}

TEST_F(Messy, NoPathResolvesStopsWithTheFoldersTried) {
  folder.write("recipe/data/train/wav.scp", "u1 wavs/none.wav\n");
  const PrepareOptions options{
      .sources = {folder / "recipe/data/train"}, .out = folder / "out", .on_bad = OnBad::kSkip};
  EXPECT_THAT(refusal_of([&] { prepare(options); }),
              AllOf(HasSubstr("wav.scp:1: cannot find wavs/none.wav"),
                    HasSubstr(fs::current_path().string()),
                    HasSubstr((folder / "recipe").string() + " and")));
}

TEST_F(Messy, OtherRatesAndStereoAreConvertedWithOneWarning) {
  write_audio(folder / "a.wav", noise(8820), 44100, kFloatWav, 2);
  EXPECT_THAT(warnings_for(line() + line() + line(R"("channel": 1, "text": "x")")),
              AllOf(HasSubstr("3 of the utterances had a rate of 44100 Hz"),
                    HasSubstr("2 of the utterances had several channels")));
}

TEST_F(Messy, EmptyTranscriptsAreKeptAndCounted) {
  EXPECT_THAT(warnings_for(line() + line(R"("text": " ")") + line(R"("text": "")")),
              AllOf(HasSubstr("2 of the utterances had an empty"), HasSubstr("prepared 3")));
}

TEST_F(Messy, ARepeatedIdIsKeptUnlessItJoinsFiles) {
  EXPECT_EQ(corpus_of(line(R"("id": "u", "offset": 0.5)") + line(R"("id": "u")")).size(), 2);
  folder.write("k/wav.scp", "u a.wav\nv a.wav\n");
  folder.write("k/text", "u x\nv y\nu z\n");
  EXPECT_THAT(why_stopped(folder / "k"), HasSubstr("text:3: the id `u` is on line 1 too"));
  folder.write("k/wav.scp", "u a.wav\nu a.wav\n");
  EXPECT_THAT(why_stopped(folder / "k"), HasSubstr("wav.scp:2: the id `u` is on line 1 too"));
  EXPECT_THAT(why_stopped(folder.write("1-2.trans.txt", "a X\na Y\n")), HasSubstr("on line 1 too"));
}

TEST_F(Messy, FairseqFilesOfUnequalLengthStopWithBothCounts) {
  const fs::path tsv = folder.write("train.tsv", ".\na.wav\t16000\na.wav\t16000\n");
  folder.write("train.wrd", "a\nb\n");
  folder.write("train.ltr", "A |\n");
  EXPECT_THAT(why_stopped(tsv),
              AllOf(HasSubstr("lists 2 utterances"), HasSubstr("ltr has 1 lines")));
  folder.write("train.ltr", "A |\nB |\nC |\n\n");
  EXPECT_THAT(why_stopped(tsv), HasSubstr("ltr has 3 lines"));
}

TEST_F(Messy, CommandsRunOnlyIfAllowedAndUrlsNever) {
  const std::string command =
      fmt::format("touch '{}'; cat '{}'", (folder / "ran").string(), (folder / "a.wav").string());
  folder.write("k/wav.scp", "u " + command + " |\n");
  const fs::path cuts = manifest(replaced(replaced(cut(), "a.wav", command), "file", "command"));
  for (const fs::path& source : {folder / "k", cuts}) {
    EXPECT_THAT(why_stopped(source), AllOf(HasSubstr(":1: "), HasSubstr("data.run_commands=true")));
  }
  EXPECT_THAT(
      problems_of(folder.write("t.tsv", "path\ttext\n" + command + " |\tx\ns3://b/a.wav\tx"),
                  {.run_commands = true}),
      AllOf(HasSubstr(":2: URL or command"), HasSubstr(":3: URL or command")));
  EXPECT_FALSE(fs::exists(folder / "ran"));
  EXPECT_THAT(read_all(folder / "k", {.run_commands = true}),
              ElementsAre(Got{"u", "", noise(16000)}));
  EXPECT_THAT(read_all(cuts, {.run_commands = true}), ElementsAre(Got{"c", "", part(4000, 8000)}));
}

const std::string kFeatureCut =
    R"(, "features": {"type": "kaldi-fbank", "num_features": 4, "frame_shift": 0.01, )"
    R"("sampling_rate": 16000, "start": 0, "duration": 1, "storage_type": "numpy_files", )"
    R"("storage_path": ".", "storage_key": "f.npy"})";

TEST_F(Messy, AnUnknownTransformOrStorageTypeStopsByName) {
  EXPECT_THAT(why_stopped(manifest(cut() + cut("", R"(, "transforms": [{"name": "Narrowband"}])"))),
              HasSubstr("m.json:2: the transform `Narrowband`"));
  EXPECT_THAT(why_stopped(manifest(cut("", "", replaced(kFeatureCut, "numpy_files", "zarr"))),
                          {.prefer = SourceOptions::Prefer::kFeatures}),
              HasSubstr("m.json:1: the storage type `zarr`"));
}

TEST_F(Messy, FeaturesThatAreNotFiniteOrOfAnotherWidthOrKind) {
  const std::string npy = contents_of(samples_folder() / "lhotse/expected/features-shar.npy");
  const auto why = [&](const std::string& features, int mel_bins) {
    PrepareOptions options = options_for(cut("", "", features));
    options.source_options.prefer = SourceOptions::Prefer::kFeatures;
    options.front_end = {.kind = FrontEndConfig::Kind::kFbank, .mel_bins = mel_bins};
    return refusal_of([&] { prepare(options); });
  };
  folder.write("f.npy", npy);
  EXPECT_THAT(why(kFeatureCut, 80), HasSubstr("features.mel_bins: 4 -> 80"));
  EXPECT_THAT(why(replaced(kFeatureCut, "kaldi-fbank", "mfcc"), 4), HasSubstr("the kind `mfcc`"));
  EXPECT_THAT(why(replaced(kFeatureCut, ": 4,", ": 5,"), 5),
              AllOf(HasSubstr("1 bad entry"), HasSubstr("have 4 bins, where the cut says 5")));
  folder.write("f.npy", std::string(npy).replace(128 + 16 * 30, 4, "\xFF\xFF\xFF\x7F"));
  EXPECT_THAT(why(kFeatureCut, 4), HasSubstr("1 bad entry (1 non-finite features)"));
}

TEST_F(Messy, AllShardsAreUsedOnAnyNumberOfRanks) {
  for (int shard = 0; shard < 5; ++shard) {
    folder.write(fmt::format("set/audio_{}.tar", shard), packed({{"a.wav", wav()}}));
    folder.write(fmt::format("set/sharded_manifests/manifest_{}.json", shard),
                 line(fmt::format(R"("shard_id": {0}, "text": {0})", shard)));
  }
  const PrepareOptions options{.sources = {folder / "set"}, .out = folder / "out"};
  Preparation root(options);
  const ImportPlan plan = root.begin();
  for (int rank = 0; rank < 3; ++rank) Preparation(options).write_share(plan, rank, 3);
  EXPECT_EQ(root.finish().utterances, 5);
  EXPECT_EQ(Corpus({options.out}, {}).text(4), "4");
}

TEST_F(Messy, TamilAndPersianAreTheSameInAnyNormalForm) {
  // Both have letters that decompose, and the Persian a zero-width non-joiner, which must stay.
  const std::string composed =
      "\u0B95\u0BCA\u0B9F\u0BC1 \u0622\u0628 \u0645\u06CC\u200C\u0631\u0648\u0645";
  const std::string decomposed = to_nfd(composed);
  ASSERT_EQ(code_points(decomposed).size(), code_points(composed).size() + 2);
  for (const std::string& text : {composed, decomposed}) {
    folder.write("k/wav.scp", "u a.wav\n");
    folder.write("k/text", utf16("u\u00A0" + text));
    folder.write("f.wrd", text);
    for (const fs::path& source : {manifest(line(R"("text": ")" + text + '"')), folder / "k",
                                   folder.write("f.tsv", ".\na.wav\t16000"),
                                   folder.write("t.csv", "path,text\na.wav," + text),
                                   folder.write("1-2.trans.txt", "a " + text)}) {
      EXPECT_EQ(read_all(source).at(0).text, composed) << source;
    }
  }
}

TEST_F(Messy, PathsWithSpacesAccentsAndBackslashesAreFound) {
  folder.write("Mes données/\u00E9 1.wav", wav());
  folder.write("Mes données/a\u0300 2.wav", wav());
  const std::vector<Got> expected = {{"\u00E9 1", "", noise(16000)},
                                     {"\u00E0 2", "", noise(16000)}};
  EXPECT_EQ(
      read_all(folder.write("t.csv", "path\nMes données/e\u0301 1.wav\nMes données\\\u00E0 2.wav")),
      expected);
  folder.write("k/wav.scp", "u " + (folder / "Mes données/e\u0301 1.wav").string());
  EXPECT_EQ(problems_of(folder / "k"), "");
}

}  // namespace
}  // namespace headroom::data
