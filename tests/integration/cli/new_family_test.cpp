// Runs the program that has one more family, from toy_family/, and no other change.

#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

class NewFamily : public Program {
 protected:
  static Finished run_toy(int ranks, const Words& arguments) {
    Finished finished = execute(launcher(ranks) + Words{TOY_PROGRAM} + arguments);
    EXPECT_EQ(finished.status, 0) << finished.log;
    return finished;
  }

  const Words toy = {"model.family=toy", "model.toy.width=12", "model.toy.layers=3"};
};

TEST_F(NewFamily, PlansTrainsSavesResumesAndDecodes) {
  const Words plan = Words{"plan", at("small.yaml"), "data.train=" + at("train.jsonl")} + toy;
  run_toy(0, plan);
  EXPECT_THAT(run_toy(0, plan + Words{"--graph"}).out, HasSubstr("encoder.layers.2 (block 2)"));

  const Words keys = toy + Words{"data.valid=" + at("valid.jsonl"), "schedule.kind=constant"};
  run_toy(2, training("whole") + keys);
  const std::vector<Json> whole = records("whole/metrics.jsonl");
  EXPECT_LT(whole.back()["loss"], 0.8 * whole.front()["loss"].get<double>());

  run_toy(2, training("resumed") + keys + Words{"train.steps=8"});
  EXPECT_EQ(run_toy(2, training("resumed") + keys).mentions("resuming from"), 1);
  expect_same_training(records("resumed/metrics.jsonl"), whole, 0);

  const auto decoded = [&](const std::string& name) {
    return Json::parse(run_toy(0, {"eval", at(name), at("valid.jsonl"), "--json", "device=cpu"})
                           .out)["utterances"];
  };
  const Json utterances = decoded("whole");
  EXPECT_EQ(utterances.size(), 7);
  EXPECT_EQ(decoded("resumed"), utterances);
}

TEST_F(NewFamily, IsUnknownToTheProgramWithoutIt) {
  const Finished refused = run(0, training("run") + Words{"model.family=toy"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.log, HasSubstr("model.family"));
}

}  // namespace
}  // namespace headroom::test
