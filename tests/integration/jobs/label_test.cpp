#include <csignal>
#include <iterator>
#include <numeric>
#include <set>

#include "base/unicode.h"
#include "data/audio/audio.h"
#include "io/names.h"
#include "tests/support/program/job.h"
#include "tests/unit/data/dataset.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::SizeIs;

class Label : public Program {
 protected:
  // A model that knows the validation clips by heart.
  void SetUp() override {
    Program::SetUp();
    learn("valid.jsonl");
  }
  void learn(const std::string& data) const {
    train(0, "run",
          {"data.train=" + at(data), "train.steps=500", "loss.omega=0", "loss.sigma=0",
           "batch.seconds=7", "batch.groups=1", "augment.mask_prob=0",
           "schedule.learning_rate=0.015", "loss.ctc_weight=0.5"});
  }

  Words labelling(const std::string& data, const std::string& out) const {
    return {"label", at("run"), at(data), "--out", at(out), "device=cpu"};
  }
  std::vector<Json> label(const std::string& data, const std::string& out, const Words& more = {},
                          int ranks = 0) const {
    const Finished finished = run(ranks, labelling(data, out) + more);
    EXPECT_EQ(finished.status, 0) << finished.log;
    EXPECT_FALSE(fs::exists(at(out) + ".partial"));
    return records(out);
  }
  void write_many(int copies) const {
    std::vector<Json> all;
    for (int copy = 0; copy < copies; ++copy) {
      for (Json clip : records("train.jsonl")) {
        clip["id"] = fmt::format("{}", all.size());
        clip["duration"] = 0;
        all.push_back(clip);
      }
    }
    write_records("many.jsonl", all);
  }
  static std::vector<Json> column(const std::vector<Json>& lines, const char* key) {
    std::vector<Json> values;
    values.reserve(lines.size());
    for (const Json& line : lines) values.push_back(line.at(key));
    return values;
  }
  // The validation clips, each followed by a second of silence. Returns where each begins.
  std::vector<double> write_joined(const std::string& name) const {
    data::AudioReader reader;
    data::Audio all;
    std::vector<double> starts;
    for (const Json& clip : records("valid.jsonl")) {
      const data::Audio audio = reader.read({clip["audio_filepath"].get<std::string>()});
      starts.push_back(static_cast<double>(all.samples.size()) /
                       (all.sample_rate = audio.sample_rate));
      all.samples.insert(all.samples.end(), audio.samples.begin(), audio.samples.end());
      all.samples.resize(all.samples.size() + audio.sample_rate);
    }
    data::write_audio(folder / name, all.samples, all.sample_rate);
    return starts;
  }
};

TEST_F(Label, GivesEvalsTranscriptsInOrderOnAnyRanks) {
  write_many(2);
  const Words eval = {"eval", at("run"), at("many.jsonl"), "--json"};
  const std::vector<Json> scored = Json::parse(run(0, eval).out)["utterances"];
  EXPECT_EQ(column(Json::parse(run(3, eval).out)["utterances"], "hypothesis"),
            column(scored, "hypothesis"));
  int count = 0;
  for (const auto& [ranks, more] :
       {std::pair(0, Words{}), {3, {}}, {2, {"memory.sharding=weights"}}}) {
    const std::vector<Json> lines =
        label("many.jsonl", fmt::format("{}.jsonl", count++), more, ranks);
    EXPECT_EQ(column(lines, "text"), column(scored, "hypothesis"));
    EXPECT_EQ(column(lines, "id"), column(scored, "id"));
  }
  EXPECT_EQ(json_of({"eval", at("run"), at("1.jsonl")})["word_errors"], 0);

  // It is surer of the clips that it has learned.
  const std::vector<Json> confidences = column(records("0.jsonl"), "confidence");
  const auto mean = [&](int first, int end) {
    return std::accumulate(&confidences[first], &confidences[end], 0.0,
                           [](double sum, double each) { return sum + each; }) /
           (end - first);
  };
  EXPECT_GT(mean(0, 7), mean(7, 48) + 0.1);
}

TEST_F(Label, AKilledJobGoesOnWithOtherRanks) {
  write_many(40);
  const std::vector<Json> expected = label("many.jsonl", "whole.jsonl");
  for (const std::string command : {"label", "eval"}) {
    const std::string out = command + ".jsonl";
    Words words = labelling("many.jsonl", out);
    words[0] = command;
    Job job(2, words + Words{"decode.beam=1"});
    ASSERT_TRUE(job.reaches([&] {
      return fs::exists(at(out) + ".partial") &&
             std::ranges::any_of(io::list(at(out) + ".partial"),
                                 [](const fs::path& file) { return file.extension() == ".part"; });
    }));
    job.signal(0, SIGKILL);
    EXPECT_NE(job.finish().status, 0);
    EXPECT_FALSE(fs::exists(folder / out));
    EXPECT_THAT(run(0, words + Words{"decode.beam=2"}).log, HasSubstr("other keys"));
    const Finished resumed = run(3, words + Words{"decode.beam=1"});
    ASSERT_EQ(resumed.status, 0) << resumed.log;
    EXPECT_THAT(resumed.log, HasSubstr("entries are done"));
    EXPECT_THAT(run(0, words).log, HasSubstr("exists already"));
  }
  EXPECT_EQ(column(records("label.jsonl"), "text"), column(expected, "text"));
  EXPECT_EQ(column(records("eval.jsonl")[0]["utterances"], "hypothesis"), column(expected, "text"));
}

TEST_F(Label, KeepsOtherFieldsAndPointsToTheAudio) {
  folder.write("lists/table.csv",
               "file,Speaker,age,sentence,start,end\n../clip 0.wav,007,31,old words,0.1,0.5\n");
  const Json line = label("lists/table.csv", "elsewhere/out.jsonl").at(0);
  EXPECT_TRUE(fs::equivalent(line["audio_filepath"].get<std::string>(), folder / "clip 0.wav"));
  EXPECT_EQ(line["offset"], 0.1);
  EXPECT_EQ(line["duration"], 0.4);
  EXPECT_EQ(line["Speaker"], "007");
  EXPECT_EQ(line["age"], 31);
  EXPECT_EQ(line["original_text"], "old words");
  for (const char* key : {"file", "sentence", "start"}) EXPECT_FALSE(line.contains(key)) << key;

  folder.write("kaldi/wav.scp", "tape " + at("clip 1.wav") + "\n");
  folder.write("kaldi/segments", "part tape 0.2 0.6\n");
  const Json segment = label("kaldi", "kaldi.jsonl").at(0);
  EXPECT_EQ(segment["audio_filepath"], at("clip 1.wav"));
  EXPECT_EQ(segment["offset"], 0.2);
  EXPECT_EQ(segment["id"], "part");

  // A whole number of seconds near the file's end, and a second round of labels.
  data::write_audio(folder / "tape.wav", data::noise(20000), 8000);
  write_records("span.jsonl", {{{"audio_filepath", "tape.wav"},
                                {"start", 1.0},
                                {"end", 2.0},
                                {"text", "true"},
                                {"score", 1}}});
  label("span.jsonl", "once.jsonl");
  const Json again = label("once.jsonl", "twice.jsonl").at(0);
  EXPECT_EQ(again["duration"], 1);
  EXPECT_EQ(again["original_text"], "true");
  EXPECT_FALSE(again.contains("score"));
  write_records("span.jsonl", {{{"audio_filepath", "tape.wav"}, {"start", 0.5}, {"end", 340.5}}});
  EXPECT_THAT(run(0, labelling("span.jsonl", "never.jsonl") + Words{"decode.window_seconds=1"}).log,
              HasSubstr("span past the end"));
}

TEST_F(Label, BadEntriesCostNoWork) {
  std::vector<Json> clips = records("train.jsonl");
  clips[30]["audio_filepath"] = "gone.wav";
  write_records("some.jsonl", clips);
  const Finished refused = run(2, labelling("some.jsonl", "out.jsonl"));
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.log, HasSubstr("some.jsonl:31"));
  const Finished skipped = run(0, labelling("some.jsonl", "out.jsonl") + Words{"data.on_bad=skip"});
  EXPECT_THAT(skipped.log, HasSubstr("48 of its 48 entries are done"));
  EXPECT_THAT(records("out.jsonl"), SizeIs(47));
  EXPECT_EQ(records("out.jsonl.rejects").at(0)["line"], 31);

  ASSERT_EQ(run(0, labelling("some.jsonl", "mended.jsonl")).status, 2);
  clips.erase(clips.begin() + 30);
  clips[3]["speaker"] = "new";
  write_records("some.jsonl", clips);
  const Finished mended = run(0, labelling("some.jsonl", "mended.jsonl"));
  EXPECT_THAT(mended.log, AllOf(HasSubstr("46 of its 47 entries are done"),
                                testing::Not(HasSubstr("less audio"))));
  EXPECT_EQ(column(records("mended.jsonl"), "text"), column(records("out.jsonl"), "text"));
  EXPECT_EQ(records("mended.jsonl")[3]["speaker"], "new");
}

TEST_F(Label, CutsTheLongFilesOfAFolderAtPauses) {
  make_folder(folder / "tapes/b");
  const std::vector<double> starts = write_joined("tapes/b/long one.WAV");
  fs::copy_file(folder / "clip 0.wav", folder / "tapes/long one.wav");
  // A model that has heard only single clips puts no space between two, so it learns pairs too.
  std::vector<Json> clips = records("valid.jsonl");
  for (size_t i = 0; i + 2 < starts.size(); ++i) {
    const double offset = std::max(starts[i] - 0.5, 0.0);
    clips.push_back({{"audio_filepath", at("tapes/b/long one.WAV")},
                     {"offset", offset},
                     {"duration", starts[i + 2] - 0.5 - offset},
                     {"text", clips[i]["text"].get<std::string>() + " " +
                                  clips[i + 1]["text"].get<std::string>()}});
  }
  write_records("joined.jsonl", clips);
  fs::remove_all(folder / "run");
  learn("joined.jsonl");
  const std::vector<Json> whole =
      label("tapes", "whole.jsonl", {"decode.head=ctc", "decode.window_seconds=4"});
  EXPECT_THAT(column(whole, "id"), testing::ElementsAre("b/long one", "long one"));
  EXPECT_GT(whole[0]["duration"], starts.back() + 1);

  const std::vector<Json> pieces =
      label("tapes", "pieces.jsonl",
            {"decode.head=ctc", "decode.window_seconds=4", "label.max_seconds=3", "--ctm",
             at("words.ctm"), "--srt", at("srt")});
  std::vector<Json> words;
  double end = 0;
  for (const Json& piece : std::span(pieces).first(pieces.size() - 1)) {
    EXPECT_LE(piece["duration"], 3);
    EXPECT_GE(piece["offset"], end - 1e-6);
    end = piece["offset"].get<double>() + piece["duration"].get<double>();
    words.insert(words.end(), piece["words"].begin(), piece["words"].end());
  }
  EXPECT_GT(pieces.size(), 3) << whole[0];
  EXPECT_EQ(Json(words), whole[0]["words"]);
  EXPECT_THAT(contents_of(folder / "words.ctm"),
              AllOf(testing::StartsWith("long_one 1 "), HasSubstr("\nlong_one-2 1 ")));
  EXPECT_THAT(contents_of(folder / "srt/long_one-2.srt"),
              testing::MatchesRegex("1\n00:00:00,[0-9]{3} --> 00:00:0[01],[0-9]{3}\n" +
                                    whole[1]["text"].get<std::string>() + "\n\n"));
}

TEST_F(Label, AlignsAClipAndNeedsACtcHead) {
  const Json clip = records("valid.jsonl")[2];
  make_folder(folder / "tapes");
  fs::copy_file(clip["audio_filepath"].get<std::string>(), folder / "tapes/a.wav");
  const std::string text = in_upper_case(clip["text"].get<std::string>()) + "!";
  folder.write("tapes/a.txt", "\xEF\xBB\xBF" + text + "\r\n");
  Words words = labelling("tapes", "pieces.jsonl");
  words[0] = "align";
  const Finished finished = run(2, words);
  ASSERT_EQ(finished.status, 0) << finished.log;
  EXPECT_EQ(records("pieces.jsonl").at(0)["text"], text);
  EXPECT_GT(records("pieces.jsonl").at(0)["score"], 0.8);

  train(0, "transducer", {"model.head=tdt", "train.steps=1"});
  EXPECT_THAT(run(0, {"align", at("transducer"), at("tapes"), "--out", at("no.jsonl")}).log,
              HasSubstr("needs a CTC head"));
  EXPECT_FALSE(fs::exists(folder / "no.jsonl.partial"));
}

TEST_F(Label, EvalFindsTheWrongTranscripts) {
  std::vector<Json> clips = records("valid.jsonl");
  std::swap(clips[1]["text"], clips[4]["text"]);
  write_records("swapped.jsonl", clips);
  const std::vector<Json> worst =
      json_of({"eval", at("run"), at("swapped.jsonl"), "--worst=2"})["worst"];
  EXPECT_THAT(worst, testing::UnorderedElementsAre(clips[1]["id"], clips[4]["id"]));
}

TEST_F(Label, AnNgramModelKeepsBothHeadsToItsWords) {
  std::set<std::string> known;
  for (const Json& clip : records("valid.jsonl")) {
    std::istringstream text(clip["text"].get<std::string>());
    known.insert(std::istream_iterator<std::string>(text), {});
  }
  std::string arpa = fmt::format("\\data\\\nngram 1={}\n\\1-grams:\n", known.size());
  for (const std::string& word : known) arpa += "-1 " + word + "\n";
  folder.write("words.arpa", arpa + "\\end\\\n");
  const auto strange_words = [&](const std::string& out, const Words& keys) {
    int count = 0;
    for (const Json& line : label("train.jsonl", out, keys)) {
      for (const Json& word : line["words"]) count += known.contains(word["word"]) ? 0 : 1;
    }
    return count;
  };
  for (const std::string head : {"ctc", "transducer"}) {
    const Words keys = {"decode.head=" + head, "decode.beam=8"};
    const int plain = strange_words(head, keys);
    EXPECT_LE(4 * strange_words(head + "-lm", keys + Words{"decode.lm=" + at("words.arpa"),
                                                           "decode.unknown_penalty=20"}),
              plain)
        << head;
    EXPECT_GT(plain, 0) << head;
  }
}

}  // namespace
}  // namespace headroom::test
