#include "base/unicode.h"
#include "checkpoint/retention.h"
#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Scoring : public Program {
 protected:
  // The validation clips again, with other transcripts.
  void rewrite(const std::string& name,
               const std::function<std::string(std::string)>& change) const {
    std::vector<Json> clips = records("valid.jsonl");
    for (Json& clip : clips) clip["text"] = change(clip["text"]);
    write_records(name, clips);
  }

  Finished evaluate(const Words& arguments) const {
    Finished finished = run(0, Words{"eval", at("run"), "device=cpu"} + arguments);
    EXPECT_EQ(finished.status, 0) << finished.log;
    return finished;
  }

  static std::string shouted(const std::string& text) {
    return "<SIL> " + in_upper_case(text) + "!";
  }
  std::string best() const { return fs::read_symlink(folder / "run/best").filename(); }
  std::vector<int64_t> saved() const { return checkpoint::saved_steps(folder / "run"); }
};

TEST_F(Scoring, EvalScoresEachSetAndLeadsWithTheNormalisedRate) {
  train(0, "run");
  rewrite("loud.jsonl", shouted);
  rewrite("silent.jsonl", [](const std::string&) { return ""; });
  const Words sets = {at("valid.jsonl"), at("loud.jsonl"), at("silent.jsonl")};
  const Json all = Json::parse(evaluate(sets + Words{"--json"}).out);
  ASSERT_EQ(all["sets"].size(), 3);
  const Json &plain = all["sets"][0], &loud = all["sets"][1], &silent = all["sets"][2];
  EXPECT_EQ(loud["name"], "loud.jsonl");
  EXPECT_EQ(loud["normalized"], plain["normalized"]);
  EXPECT_EQ(plain["normalized"]["wer"], plain["wer"]);
  EXPECT_EQ(loud["words"], plain["words"].get<int>() + 7);
  EXPECT_EQ(all["normalized"]["words"], 2 * plain["words"].get<int>());
  for (const char* rate : {"wer", "cer"}) {
    EXPECT_TRUE(silent[rate].is_null());
    EXPECT_TRUE(silent["normalized"][rate].is_null());
  }

  const Json raw = Json::parse(evaluate({at("loud.jsonl"), "score.normalize=none", "--json"}).out);
  EXPECT_EQ(raw["normalized"]["words"], loud["words"]);
  EXPECT_EQ(raw["normalized"]["cer"], loud["cer"]);

  const Finished printed = evaluate(sets);
  EXPECT_THAT(printed.out,
              AllOf(testing::StartsWith(
                        fmt::format("WER {:.2f}%", 100 * all["normalized"]["wer"].get<double>())),
                    HasSubstr(fmt::format("in {} words)", all["normalized"]["words"].get<int>())),
                    testing::ContainsRegex("silent.jsonl +none"), HasSubstr("Commonest errors")));
  EXPECT_THAT(printed.log, HasSubstr("silent.jsonl has no WER"));
}

TEST_F(Scoring, ValidationGivesEvalsScoresOnAnyNumberOfRanks) {
  rewrite("loud.jsonl", shouted);
  const Finished trained =
      run(3, training("run") +
                 Words{fmt::format("data.valid=[{}, {}]", at("loud.jsonl"), at("train.jsonl"))});
  ASSERT_EQ(trained.status, 0) << trained.log;
  EXPECT_THAT(trained.log, AllOf(HasSubstr("  loud.jsonl: WER"), HasSubstr("95% interval")));
  const Json found = records("run/validation.jsonl").back();
  Json expected = Json::parse(evaluate({at("loud.jsonl"), at("train.jsonl"), "--json"}).out);
  Json& confusions = expected["normalized"]["confusions"];
  confusions.erase(confusions.begin() + std::min<int>(confusions.size(), 10), confusions.end());
  EXPECT_EQ(found["normalized"], expected["normalized"]);
  EXPECT_EQ(found["normalized_wer"], expected["normalized"]["wer"]);
  ASSERT_EQ(found["sets"].size(), 2);
  for (int set = 0; set < 2; ++set) {
    expected["sets"][set]["normalized"].erase("confusions");
    for (const char* key : {"name", "wer", "cer", "normalized"})
      EXPECT_EQ(found["sets"][set][key], expected["sets"][set][key]) << key;
  }

  // Earlier releases made one store of neighbouring manifests, and their scores must still compare.
  ASSERT_EQ(run(0, {"prepare", "--config", at("small.yaml"), at("loud.jsonl"), at("train.jsonl"),
                    "--out", at("both")})
                .status,
            0);
  train(0, "merged", {"data.valid=" + at("both"), "train.steps=1"});
  EXPECT_EQ(records("merged/validation.jsonl").at(0)["data_fingerprint"],
            found["data_fingerprint"]);
}

TEST_F(Scoring, ABestIsKeptThroughEveryChangeOfItsMeasure) {
  const Words keys = {"data.valid=" + at("valid.jsonl"), "validation.every_steps=1",
                      "checkpoint.keep=1"};
  const auto go_on = [&](int step, const Words& more) {
    const Finished finished =
        run(0, training("run") + keys + more + Words{fmt::format("train.stop_after={}", step)});
    EXPECT_EQ(finished.status, 75) << finished.log;
    return finished.log;
  };
  go_on(1, {});
  // As an earlier release would have written it, with a score that nothing beats.
  const Json fingerprint = records("run/validation.jsonl").at(0)["data_fingerprint"];
  write_records("run/validation.jsonl",
                {{{"step", 1}, {"loss", 0}, {"wer", 0}, {"data_fingerprint", fingerprint}}});
  go_on(2, {});
  EXPECT_THAT(go_on(3, {"score.normalize=english"}),
              HasSubstr("at best: WER 0.00% with score.normalize=none, at step 1"));
  rewrite("silent.jsonl", [](const std::string&) { return "<noise>"; });
  EXPECT_THAT(go_on(7, {"data.valid=" + at("silent.jsonl")}), HasSubstr("no WER to choose"));
  EXPECT_TRUE(records("run/validation.jsonl").back()["normalized_wer"].is_null());
  EXPECT_EQ(best(), "step-1");
  EXPECT_THAT(saved(), AllOf(testing::IsSupersetOf({1, 2, 3}), Not(testing::Contains(4))));
}

}  // namespace
}  // namespace headroom::test
