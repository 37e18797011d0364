#include <cstring>
#include <set>

#include "base/process.h"
#include "formats/event_file.h"
#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

using Scalars = std::vector<std::pair<uint64_t, float>>;

class Watching : public Program {
 protected:
  // In the order in which TensorBoard reads them. tests/peers/event_files.py asks TensorBoard.
  Scalars events(std::string_view tag) const {
    const fs::directory_iterator files(folder / "run/tensorboard");
    Scalars found;
    for (const fs::path& file : std::set<fs::path>(begin(files), end(files))) {
      io::Cursor cursor(io::ByteRange(file, "missing file"));
      while (const auto event = tensorboard::read_event(cursor)) {
        for (const tensorboard::Value& value : event->values.value_or(tensorboard::Values{})) {
          if (value.tag == tag) found.emplace_back(event->step, std::get<float>(value.content));
        }
      }
    }
    return found;
  }

  void expect_events_to_be_the_records() const {
    for (const auto& [file, tag] :
         {std::pair{"metrics", "train/loss"}, {"validation", "validation/loss"}}) {
      Scalars expected;
      for (const Json& line : records(fmt::format("run/{}.jsonl", file)))
        expected.emplace_back(line["step"], line["loss"]);
      ASSERT_FALSE(expected.empty());
      EXPECT_EQ(events(tag), expected);
    }
  }

  Words validated(int steps) const {
    return {"data.valid=" + at("valid.jsonl"), "validation.every_steps=2",
            fmt::format("train.steps={}", steps)};
  }
};

TEST_F(Watching, EventFilesHoldEachStepOnceThroughKillsAndLosses) {
  const Words keys = validated(9) + Words{"checkpoint.every_steps=2", "drill.kill=0@8"};
  ASSERT_EQ(run(0, training("run") + keys + Words{"train.stop_after=2"}).status, 75);
  ASSERT_GT(run(0, training("run") + keys).status, 128);
  ASSERT_EQ(events("train/loss").size(), 7);
  train(0, "run", keys);
  expect_events_to_be_the_records();

  const fs::path newest = folder / "run/tensorboard/events.out.tfevents.0000000003.headroom";
  fs::resize_file(newest, fs::file_size(newest) - 500);
  train(0, "run", keys);
  expect_events_to_be_the_records();
  fs::remove_all(folder / "run/tensorboard");
  train(0, "run", keys);
  expect_events_to_be_the_records();
}

TEST_F(Watching, ModelInitIsScoredOnceAtStepZeroAndEachSetHasItsCurve) {
  train(0, "base");
  // A wild learning rate spoils the model, so that step 0 stays the best.
  const Words keys = validated(4) + Words{"model.init=" + at("base"),
                                          "checkpoint.every_steps=2",
                                          "checkpoint.keep=1",
                                          "schedule.learning_rate=30",
                                          "train.divergence_factor=0",
                                          fmt::format("data.valid=[{}, {}]", at("valid.jsonl"),
                                                      at("train.jsonl"))};
  ASSERT_GT(run(0, training("run") + keys + Words{"drill.kill=0@2"}).status, 128);
  ASSERT_EQ(run(0, training("run") + keys + Words{"train.stop_after=2"}).status, 75);
  const Finished finished = run(0, training("run") + keys);
  ASSERT_EQ(finished.status, 0) << finished.log;
  EXPECT_THAT(finished.log, AllOf(HasSubstr("before training: WER"), HasSubstr("at last: WER")));
  EXPECT_EQ(fs::read_symlink(folder / "run/best"), "checkpoints/step-0");

  Scalars rates, deletions;
  for (const Json& line : records("run/validation.jsonl")) {
    rates.emplace_back(line["step"], line["sets"][1]["normalized_wer"]);
    deletions.emplace_back(line["step"], line["normalized"]["deletions"]);
  }
  ASSERT_EQ(rates.size(), 3);
  EXPECT_EQ(rates[0].first, 0);
  for (const bool is_rebuilt : {false, true}) {
    if (is_rebuilt) {
      fs::remove_all(folder / "run/tensorboard");
      train(0, "run", keys);
    }
    expect_events_to_be_the_records();
    EXPECT_EQ(events("validation/train.jsonl/normalized_wer"), rates);
    EXPECT_EQ(events("validation/deletions"), deletions);
  }

  ASSERT_EQ(run(0, {"report", at("run")}).status, 0);
  EXPECT_THAT(
      contents_of(folder / "run/report.html"),
      AllOf(HasSubstr("No validation has beaten model.init"), HasSubstr("WER of each set")));
  EXPECT_EQ(run(0, {"report", at("run"), at("base")}).out, at("run/comparison.html") + "\n");
  EXPECT_THAT(contents_of(folder / "run/comparison.html"), HasSubstr("schedule.learning_rate"));
}

TEST_F(Watching, ARunRecordsItsRanksAndSamplesForTheReport) {
  const Words keys = validated(4) + Words{"data.valid=" + at("train.jsonl"), "drill.oom=1@3"};
  const std::vector<Json> metrics = train(2, "run", keys);
  const Json ranks = records("run/ranks.json").at(0)["ranks"];
  ASSERT_EQ(ranks.size(), 2);
  for (const char* key : {"planned_bytes", "peak_bytes", "rss_bytes"}) {
    Json most = 0;
    for (const Json& step : metrics) most = std::max(most, step[key]);
    EXPECT_EQ(std::max(ranks[0][key], ranks[1][key]), most) << key;
  }

  const Json all = Json::parse(
      run(0, {"eval", at("run"), at("train.jsonl"), "device=cpu", "--json"}).out)["utterances"];
  const Json samples = records("run/samples.jsonl").at(1);
  for (const char* list : {"spread", "worst"}) {
    ASSERT_EQ(samples[list].size(), 8);
    for (const Json& sample : samples[list]) {
      for (const char* key : {"id", "text", "hypothesis"})
        EXPECT_EQ(sample[key], all.at(sample["index"].get<size_t>())[key]);
    }
  }
  EXPECT_GE(samples["worst"][7]["word_errors"], samples["spread"][0]["word_errors"]);

  EXPECT_EQ(run(0, {"report", at("run")}).out, at("run/report.html") + "\n");
  EXPECT_THAT(contents_of(folder / "run/report.html"),
              AllOf(HasSubstr(">finished<"), HasSubstr("oom: 1 retried"), HasSubstr("By rank"),
                    HasSubstr("<ins>" + all[0]["text"].get<std::string>() + "</ins>")));
  for (const Words& words : {Words{"report", at("nowhere")},
                             {"report", at("run/checkpoints")},
                             {"report", at("run/metrics.jsonl")},
                             {"report", at("run"), at("run/metrics.jsonl")},
                             {"report", at("run"), at("run/checkpoints")},
                             {"report", at("run"), "--out", at("run/config.yaml")}}) {
    EXPECT_EQ(run(0, words).status, 2) << words[1];
  }
}

TEST_F(Watching, ProgressIsABarOnATerminalEvenUnderMpirunAndLinesInALog) {
  const std::string log = run(2, training("log") + Words{"train.steps=2"}).log;
  EXPECT_THAT(log, AllOf(ContainsRegex("info: step 2/2 .* ETA 0 s\n"), Not(HasSubstr("\033")),
                         Not(HasSubstr("\r"))));
  if (execute({"script", "--version"}).status != 0) GTEST_SKIP() << "a terminal needs `script`";
  for (const int ranks : {0, 2}) {
    const Words command = Words{"env", "TERM=xterm", "LC_ALL=C"} + launcher(ranks) +
                          Words{PROGRAM} + training(fmt::format("terminal-{}", ranks)) +
                          Words{"train.steps=2"};
    EXPECT_THAT(execute({"script", "-qec", shell_words(command), "/dev/null"}).out,
                AllOf(ContainsRegex("\\[#+\\.+\\] step 1/2 "), ContainsRegex("\\[#+\\] step 2/2 "),
                      Not(HasSubstr("info: step 2/2"))));
  }
}

TEST_F(Watching, PlanDrawsToAFileOrToStandardOutput) {
  const Finished printed = run(0, {"plan", "--html", "tiny-tdt", "memory.device=1GiB"});
  EXPECT_THAT(printed.out, AllOf(testing::StartsWith("<!DOCTYPE"), HasSubstr("across a step")));
  const Finished saved =
      run(0, {"plan", "tiny-tdt", "memory.device=1GiB", "--html", at("plan.html"), "--json"});
  EXPECT_EQ(Json::parse(saved.out)["fits"], true);
  EXPECT_EQ(contents_of(folder / "plan.html"), printed.out);
  const Finished refused = run(0, {"plan", "tiny-tdt", "memory.device=1MiB", "--html"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.out, HasSubstr("does not fit"));
}

}  // namespace
}  // namespace headroom::test
