// The running average and the EMA of a run's weights.

#include "checkpoint/retention.h"
#include "formats/tensor_files.h"
#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

using checkpoint::Weights;

class WeightAverage : public Program {
 protected:
  // All tensors end to end, running statistics too.
  std::vector<float> weights(const std::string& run, int64_t step, Weights which) const {
    const checkpoint::Checkpoint saved(checkpoint::checkpoint_path(folder / run, step), which);
    std::vector<float> all;
    for (const auto& [name, shape] : saved.shapes()) {
      const std::vector<float> values = saved.read(name, 0, formats::element_count(shape));
      all.insert(all.end(), values.begin(), values.end());
    }
    return all;
  }

  // The sum of these steps' latest weights, each times its share.
  std::vector<float> blend(const std::string& run, const std::map<int64_t, float>& shares) const {
    std::vector<float> sum;
    for (const auto& [step, share] : shares) {
      const std::vector<float> values = weights(run, step, Weights::kLatest);
      sum.resize(values.size());
      for (size_t i = 0; i < sum.size(); ++i) sum[i] += share * values[i];
    }
    return sum;
  }

  static auto near(const std::vector<float>& expected, float limit) {
    return testing::Pointwise(testing::FloatNear(limit), expected);
  }

  double loss_of(const std::string& model, const Words& keys = {}) const {
    return Json::parse(
        run(0, Words{"eval", at(model), at("valid.jsonl"), "--json"} + keys).out)["loss"];
  }
};

TEST_F(WeightAverage, IsTheMeanOfItsStepsAndLeavesTrainingAlone) {
  const Words shared = {"train.steps=8",
                        "checkpoint.every_steps=1",
                        "checkpoint.keep=9",
                        "train.freeze=encoder.subsampling",
                        "data.valid=" + at("valid.jsonl"),
                        "validation.every_steps=3"};
  const std::vector<Json> plain = train(0, "plain", shared);
  expect_same_training(train(0, "running", shared + Words{"average.kind=running"}), plain, 0);
  EXPECT_THAT(weights("running", 8, Weights::kAverage),
              near(blend("plain", {{5, 0.25}, {6, 0.25}, {7, 0.25}, {8, 0.25}}), 1e-6));
  EXPECT_EQ(weights("running", 4, Weights::kAverage), weights("plain", 4, Weights::kLatest));

  // Two steps keep 0.49 of the past, but the second sample counts for no less than a half.
  train(0, "ema", shared + Words{"average.kind=ema", "average.decay=0.7", "average.every_steps=2"});
  constexpr float kKept = 0.49;
  EXPECT_THAT(weights("ema", 8, Weights::kAverage),
              near(blend("plain", {{2, kKept * kKept * kKept},
                                   {4, (1 - kKept) * kKept * kKept},
                                   {6, (1 - kKept) * kKept},
                                   {8, 1 - kKept}}),
                   1e-6));
}

TEST_F(WeightAverage, IsWhatValidationEvalAndExportUse) {
  const Words shared = {"model.head=ctc", "train.steps=8", "data.valid=" + at("valid.jsonl")};
  train(0, "plain", shared);
  train(2, "run", shared + Words{"average.kind=running", "memory.sharding=on"});
  const double average = records("run/validation.jsonl").back()["loss"];
  const double latest = records("plain/validation.jsonl").back()["loss"];
  ASSERT_GT(std::abs(average / latest - 1), 1e-2);
  EXPECT_NEAR(loss_of("run") / average, 1, 1e-4);

  EXPECT_NEAR(loss_of("run", {"decode.weights=latest"}) / latest, 1, 1e-3);

  const Words exporting = {"export", at("run"), "--format", "hf", "--out"};
  ASSERT_EQ(run(0, exporting + Words{at("average")}).status, 0);
  ASSERT_EQ(run(0, exporting + Words{at("latest"), "--latest"}).status, 0);
  EXPECT_NEAR(loss_of("average") / average, 1, 1e-4);
  EXPECT_NEAR(loss_of("latest") / latest, 1, 1e-3);
}

TEST_F(WeightAverage, IsTheSameOnAnyRanksAndAcrossAResume) {
  for (const std::string kind : {"running", "ema"}) {
    const Words shared = {"train.steps=8", "average.kind=" + kind, "average.decay=0.6",
                          "data.valid=" + at("valid.jsonl"), "validation.every_steps=5"};
    const auto in_two_parts = [&](const std::string& name, int ranks, const Words& first,
                                  int then) {
      ASSERT_EQ(run(ranks, training(name) + shared + first + Words{"train.stop_after=6"}).status,
                75);
      train(then, name, shared);
    };
    train(0, kind, shared);
    const std::vector<float> expected = weights(kind, 8, Weights::kAverage);
    in_two_parts(kind + "-resumed", 0, {}, 0);
    EXPECT_EQ(weights(kind + "-resumed", 8, Weights::kAverage), expected);
    in_two_parts(kind + "-ranks", 3, {"memory.sharding=on", "memory.offload=on"}, 2);
    // Adam makes a whole step of a gradient that is only rounding, as a bias before a norm has.
    const std::vector<float> found = weights(kind + "-ranks", 8, Weights::kAverage);
    std::vector<float> errors(found.size());
    for (size_t i = 0; i < found.size(); ++i) errors[i] = std::abs(found[i] - expected.at(i));
    std::ranges::sort(errors);
    EXPECT_LT(errors[errors.size() * 97 / 100], 1e-5);
    EXPECT_NEAR(records(kind + "-ranks/validation.jsonl").back()["loss"].get<double>() /
                    records(kind + "/validation.jsonl").back()["loss"].get<double>(),
                1, 1e-3);
  }
}

TEST_F(WeightAverage, BeginsAgainInARunThatIsMadeLonger) {
  const Words shared = {"average.kind=running", "checkpoint.every_steps=1", "checkpoint.keep=9"};
  train(0, "run", shared + Words{"train.steps=2"});
  train(0, "run", shared + Words{"train.steps=6"});
  EXPECT_EQ(weights("run", 3, Weights::kAverage), weights("run", 3, Weights::kLatest));
  constexpr float kThird = 1.0F / 3;
  EXPECT_THAT(weights("run", 6, Weights::kAverage),
              near(blend("run", {{4, kThird}, {5, kThird}, {6, kThird}}), 1e-6));
}

TEST_F(WeightAverage, IsPlannedAndShardedLikeTheMoments) {
  const auto optimizer_bytes = [&](const Words& keys) {
    const Words plan = {"plan", at("small.yaml"), "model.encoder.width=256", "--ranks=4", "--json"};
    return Json::parse(run(0, plan + keys).out)["ranks"][0]["optimizer_bytes"].get<double>();
  };
  const double moments = optimizer_bytes({});
  EXPECT_NEAR(optimizer_bytes({"average.kind=ema"}) / moments, 1.5, 0.01);
  EXPECT_NEAR(optimizer_bytes({"average.kind=ema", "memory.sharding=on"}) / moments, 1.5 / 4, 0.01);
}

}  // namespace
}  // namespace headroom::test
