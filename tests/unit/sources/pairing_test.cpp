// A transcript must get its own audio, and audio its own transcript.

#include "data/store/store.h"
#include "tests/unit/sources/sources.h"

namespace headroom::data {
namespace {

using testing::Field;
using testing::IsEmpty;
using testing::SizeIs;
using Transcripts = SourceOptions::Transcripts;

class Pairing : public Corpora {
 protected:
  std::vector<Got> read(const std::string& name, const std::string& text) const {
    return read_all(folder.write(name, text));
  }
  // The samples of a manifest's only line.
  std::vector<float> span_of(const std::string& fields) const {
    const std::vector<Got> all = read("one.jsonl", line(R"("text": "x", )" + fields));
    EXPECT_THAT(all, ElementsAre(Field(&Got::problem, "")));
    return all.empty() ? std::vector<float>() : all.front().values;
  }
};

TEST_F(Pairing, JsonAndTablesKnowTheSameSpans) {
  for (const auto& [start, end, from, to] :
       std::vector<std::array<std::string, 4>>{{"start", "end", "0.25", "0.75"},
                                               {"Start Time", "endTime", "0.25", "0.75"},
                                               {"begin_time", "duration", "0.25", "0.5"},
                                               {"start_ms", "end_ms", "250", "750"},
                                               {"start_sample", "end_sample", "4000", "12000"},
                                               {"start", "stop", "4000", "12000"},
                                               {"start", "stop", "0.25", "0.75"}}) {
    SCOPED_TRACE(fmt::format("{} {}", start, end));
    EXPECT_EQ(span_of(fmt::format(R"("{}": {}, "{}": {})", start, from, end, to)),
              part(4000, 8000));
    EXPECT_EQ(read("t.csv", fmt::format("wav,{},{},wrd\na.wav,{},{},x\n", start, end, from, to))
                  .at(0)
                  .values,
              part(4000, 8000));
  }
  EXPECT_EQ(span_of(R"("start": 0, "stop": 1)"), part(0, 16000));
  EXPECT_EQ(span_of(R"("start": 4000, "stop": 12000, "duration": 0.5)"), part(4000, 8000));
}

TEST_F(Pairing, ASpanThatIsNotUnderstoodIsNeverIgnored) {
  for (const std::string name : {"seg_start", "startFrame", "audio_end", "onset"}) {
    EXPECT_THAT(why_stopped(folder.write("m.jsonl", line(R"("text": "x", ")" + name + R"(": 3)"))),
                AllOf(HasSubstr("m.jsonl:1"), HasSubstr(name)));
    EXPECT_THAT(why_stopped(folder.write("t.csv", "path,text," + name + "\na.wav,x,00:03\n")),
                AllOf(HasSubstr("t.csv:2"), HasSubstr(name)));
  }
  EXPECT_THAT(problems_of(folder.write("ms.jsonl", line(R"("text": "x", "start": 0, "end": 750)"))),
              HasSubstr("span past the end"));
  EXPECT_THAT(problems_of(folder.write("blank.csv", "path,text,start,end\na.wav,x,,0.5\n")),
              HasSubstr("start is blank"));
  EXPECT_THAT(
      problems_of(folder.write("null.jsonl", line(R"("text": "x", "start": null, "end": 0.5)"))),
      HasSubstr("start is blank"));
  for (const std::string fields :
       {R"("start": 0.25, "dur": 0.5)", R"("start_sample": 4000, "num_samples": 8000)",
        R"("segment": {"start": 0.25, "end": 0.5})", R"("timestamp": [0.25, 0.5])",
        R"("seg_start": "0.25s")", R"("from": 0.25, "to": 0.5)",
        R"("offset": 0, "start": 0.25, "end": 0.5)"}) {
    EXPECT_THAT(why_stopped(folder.write("m.jsonl", line(R"("text": "x", )" + fields))),
                HasSubstr("seems to say where"))
        << fields;
  }
  EXPECT_THAT(problems_of(folder.write(
                  "nested.jsonl",
                  R"({"audio": {"path": "a.wav", "offset": 0.25}, "duration": 0.5, "text": "x"})")),
              HasSubstr("Put its times together"));
  // These are no spans in this file.
  EXPECT_EQ(span_of(R"("from": "en", "to": "de", "segment": 3, "timestamp": 1700000000, "len": 1)"),
            part(0, 16000));
  EXPECT_EQ(span_of(R"("gender": 1, "start_date": "2020-01-02", "end_of_turn": true)"),
            part(0, 16000));
  EXPECT_EQ(span_of(R"("offset": 0.25, "duration": 0.5, "start": 70, "end": 80)"),
            part(4000, 8000));
  EXPECT_EQ(span_of(R"("begin_time": 70.5, "end_time": 71.5)"), part(0, 16000));
}

TEST_F(Pairing, AWholeNumberDurationNearTheEndIsARoundedOne) {
  write_audio(folder / "a.wav", noise(30000));
  EXPECT_THAT(span_of(R"("duration": 1)"), SizeIs(30000));
  EXPECT_THAT(span_of(R"("duration": 1, "offset": 0)"), SizeIs(30000));
  EXPECT_THAT(read("t.csv", "path,duration,text\na.wav,1,x\n").at(0).values, SizeIs(30000));
  EXPECT_THAT(span_of(R"("duration": 1.25)"), SizeIs(20000));
  EXPECT_THAT(span_of(R"("start": 0, "end": 1)"), SizeIs(16000));
  const std::string two_spans = line(R"("text": "x", "offset": 0, "duration": 1)") +
                                line(R"("text": "y", "offset": 1, "duration": 0.5)");
  EXPECT_THAT(read("m.jsonl", two_spans).at(0).values, SizeIs(16000));
  write_audio(folder / "a.wav", noise(32000));
  EXPECT_THAT(span_of(R"("duration": 1)"), SizeIs(16000));
}

TEST_F(Pairing, ALoneSupervisionGetsItsOwnSpan) {
  const auto values_with = [&](const std::string& times) {
    return read("cuts.jsonl", cut(R"({"id": "s", "text": "x", )" + times + "}")).at(0).values;
  };
  EXPECT_EQ(values_with(R"("start": 0.25, "duration": 0.125)"), part(8000, 2000));
  EXPECT_EQ(values_with(R"("start": 0, "duration": 0.48)"), part(4000, 8000));
}

TEST_F(Pairing, ALoneSupervisionGetsItsOwnChannel) {
  std::vector<float> both;
  for (const float sample : part(0, 16000)) both.insert(both.end(), {0, sample});
  write_audio(folder / "call.wav", both, 16000, kFloatWav, 2);
  const std::string text =
      R"({"id": "c", "type": "MultiCut", "start": 0, "duration": 1, "channel": [0, 1], )"
      R"("supervisions": [{"id": "s", "start": 0, "duration": 1, "channel": 1, "text": "x"}], )"
      R"("recording": {"id": "r", "sampling_rate": 16000, "num_samples": 16000, "duration": 1, )"
      R"("sources": [{"type": "file", "channels": [0, 1], "source": "call.wav"}]}})";
  EXPECT_EQ(read("cuts.jsonl", text).at(0).values, part(0, 16000));
}

TEST_F(Pairing, OtherToolkitsJsonIsRead) {
  const std::vector<Got> expected = {{"u1", "one two", part(0, 16000)}};
  for (
      const std::string text :
      {R"({"id": "u1", "file_name": "a.wav", "transcription": "one two"})",
       R"({"id": "u1", "path": "a.wav", "sentence": 3, "transcript": "one two"})",
       R"({"key": "u1", "wav": "a.wav", "txt": "one two"})",
       R"({"audio": {"path": "a.wav", "sampling_rate": 16000}, "id": "u1", "sentence": "one two"})",
       R"({"meta": {"file": "notes.txt"}, "id": "u1", "audio_filepath": "a.wav", "text": "one two"})",
       R"({
          "u1": {"wav": "{data_root}/a.wav", "length": 1.0, "words": "one two"}
        })"})
    EXPECT_EQ(read("data.json", text), expected) << text;
  EXPECT_EQ(read("data.json",
                 R"({"a": {"wav": {"file": "a.wav", "start": 4000, "stop": 6000}, "wrd": "x"},
                                  "b": {"wav": "a.wav", "wrd": "y"}})"),
            (std::vector<Got>{{"a", "x", part(4000, 2000)}, {"b", "y", part(0, 16000)}}));
}

TEST_F(Pairing, AMissingTranscriptIsBadWhereverTranscriptsAreUsed) {
  folder.write("kaldi/wav.scp", "u " + (folder / "a.wav").string() + "\n");
  for (const fs::path& source :
       {folder.write("m.jsonl", line(R"("caption": "x")")), folder.write("t.csv", "path\na.wav\n"),
        folder.write("cuts.jsonl", cut()), folder.write("list.tsv", ".\na.wav\t16000\n"),
        folder / "kaldi"}) {
    SCOPED_TRACE(source);
    EXPECT_THAT(problems_of(source, {.transcripts = Transcripts::kUsed}),
                HasSubstr("missing transcript"));
    EXPECT_THAT(problems_of(source, {.transcripts = Transcripts::kUnused}), IsEmpty());
    EXPECT_THAT(problems_of(source), IsEmpty());
  }
  const fs::path partly = folder.write("m.jsonl", line(R"("id": "a")") + line(R"("text": "")"));
  EXPECT_THAT(problems_of(partly),
              AllOf(HasSubstr("m.jsonl:1"), testing::Not(HasSubstr("m.jsonl:2"))));
  EXPECT_THAT(problems_of(partly, {.transcripts = Transcripts::kUnused}), IsEmpty());
}

TEST_F(Pairing, AStoreRemembersThatItHadNoTranscripts) {
  const PrepareOptions without = options_for(line(R"("id": "a")")),
                       silent = options_for(line(R"("text": "")"));
  prepare(without);
  prepare(silent);
  EXPECT_THAT(refusal_of([&] { require_transcribed(without.out); }),
              HasSubstr("had no transcript"));
  EXPECT_NO_THROW(require_transcribed(silent.out));
}

TEST_F(Pairing, TarMembersThatShareANameGoToTheirLinesInOrder) {
  const std::string other = contents_of(write_audio(folder / "b.wav", part(0, 900)));
  const auto set_of = [&](const std::vector<Members>& tars, const std::string& name, int lines,
                          const std::string& more) {
    fs::remove_all(folder / "set");
    for (size_t i = 0; i < tars.size(); ++i)
      folder.write(fmt::format("set/audio_{}.tar", i), packed(tars[i]));
    std::string manifest;
    for (int i = 0; i < lines; ++i)
      manifest += fmt::format(R"({{"audio_filepath": "{}", "text": "x"{}}})"
                              "\n",
                              name, more);
    folder.write("set/tarred_audio_manifest.json", manifest);
    return folder / "set";
  };
  const auto in_order =
      ElementsAre(Field(&Got::values, part(0, 16000)), Field(&Got::values, part(0, 900)));
  const std::string shard = R"(, "shard_id": 0)";
  EXPECT_THAT(read_all(set_of({{{"c.wav", wav()}, {"c.wav", other}}}, "c.wav", 2, shard)),
              in_order);
  EXPECT_THAT(read_all(set_of({{{"c.wav", wav()}}, {{"c.wav", other}}}, "c.wav", 2, "")), in_order);
  EXPECT_THAT(problems_of(set_of({{{"c.wav", wav()}, {"c.wav", other}}}, "c.wav", 1, shard)),
              HasSubstr("2 members"));
  EXPECT_THAT(problems_of(set_of({{{"c.wav", wav()}}, {{"c.wav", other}}}, "c.wav", 1, "")),
              HasSubstr("2 members"));
  EXPECT_EQ(read_all(set_of({{{"x/c.wav", wav()}, {"y/c.wav", other}}}, "y/c.wav", 1, shard))
                .at(0)
                .values,
            part(0, 900));
}

TEST_F(Pairing, ATableMayPointIntoAZipFile) {
  const std::string zip = packed({{"a.wav", wav()}}, Packing::kStoredZip);
  folder.write("clips.zip", zip);
  const std::string row =
      fmt::format("u\tclips.zip:{}:{}\t99\tone\n", zip.find("RIFF"), wav().size());
  EXPECT_THAT(read("t.tsv", "id\taudio\tn_frames\ttgt_text\n" + row),
              ElementsAre(Got{"u", "one", part(0, 16000)}));
}

TEST_F(Pairing, FairseqsListsMayBeWrittenByHandAndHavePhones) {
  folder.write("list.phn", "w ah n\n");
  for (const std::string text : {".\na.wav\t16000\n", ".\na.wav 16000\n", ".\na.wav\n", "a.wav\n"})
    EXPECT_THAT(read("list.tsv", text), ElementsAre(Got{"a", "w ah n", part(0, 16000)})) << text;
}

TEST_F(Pairing, AListsMissingFirstFileIsNotTakenForItsRoot) {
  const fs::path list = folder.write("list.tsv", "gone.wav\na.wav\n");
  EXPECT_THAT(problems_of(list), HasSubstr("gone.wav"));
}

TEST_F(Pairing, ATableMayAskForTheAverageOfTheChannels) {
  EXPECT_EQ(read("t.csv", "path,text,channel_selector\na.wav,x,average\n").at(0).values,
            part(0, 16000));
}

TEST_F(Pairing, AWavScpMayListAFileForEachChannel) {
  write_audio(folder / "b.wav", std::vector<float>(16000));
  folder.write("data/wav.scp", "r a.wav b.wav\n");
  std::vector<float> half = part(0, 16000);
  for (float& sample : half) sample /= 2;
  EXPECT_EQ(read_all(folder / "data").at(0).values, half);
  folder.write("data/segments", "u r 0.25 0.5 0\n");
  EXPECT_EQ(read_all(folder / "data").at(0).values, part(4000, 4000));
}

}  // namespace
}  // namespace headroom::data
