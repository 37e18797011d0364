#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

TEST_F(Program, ExportsAndAveragesAreModelsThatEveryCommandTakes) {
  train(2, "run", {"train.steps=4", "checkpoint.every_steps=2"});
  const auto scores = [&](const std::string& model) {
    const Finished finished =
        run(0, {"eval", at(model), at("valid.jsonl"), "--json", "device=cpu"});
    EXPECT_EQ(finished.status, 0) << finished.log;
    return finished.out;
  };
  ASSERT_EQ(run(0, {"average", at("run"), "--last", "2", "--out", at("mean")}).status, 0);
  const std::string expected = scores("mean");
  EXPECT_NE(expected, scores("run"));
  for (const std::string format : {"nemo", "hf"}) {
    ASSERT_EQ(run(0, {"export", at("mean"), "--format", format, "--out", at(format)}).status, 0);
    EXPECT_EQ(scores(format), expected);
  }
  const Words tuning = {"train.steps=2", "model.init=" + at("mean")};
  expect_same_training(train(2, "from-nemo", tuning + Words{"model.init=" + at("nemo")}),
                       train(0, "from-mean", tuning));

  fs::resize_file(at("nemo"), fs::file_size(at("nemo")) / 2);
  for (const auto& [words, cause] : std::vector<std::pair<Words, std::string>>{
           {{"eval", at("nemo"), at("valid.jsonl")}, "truncated"},
           {training("again") + Words{"model.init=" + at("nemo")}, "truncated"},
           {{"export", at("run"), "--format", "gguf", "--out", at("new")}, "Give hf, nemo, peft"},
           {{"export", at("run"), "--format", "hf", "--out", at("hf")}, "exists already"},
           {{"average", at("run"), "--last", "3", "--out", at("new")}, "has 2 checkpoints"}}) {
    const Finished finished = run(0, words);
    EXPECT_EQ(finished.status, 2);
    EXPECT_THAT(finished.log, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace headroom::test
