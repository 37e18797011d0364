#include "tests/integration/cuda/simulated.h"

namespace headroom::test {
namespace {

class Counting : public Simulated {
 protected:
  static Json count(const Words& config) {
    const Finished finished =
        run(0, Words{"bench", "count"} + config + Words{"--card", "h100", "--json"});
    EXPECT_EQ(finished.status, 0) << finished.log;
    return Json::parse(finished.out);
  }

  // What the simulated card is given for the same step.
  static Json tally(const Words& config) {
    const Finished finished =
        execute(Words{"env", "HEADROOM_SIM=sample=2", ESTIMATE_PROGRAM} + config);
    EXPECT_EQ(finished.status, 0) << finished.log;
    return Json::parse(finished.out);
  }

  static Json expect_same_counts(const Words& config) {
    const Json counted = count(config);
    Json tallied = tally(config);
    EXPECT_GT(counted["launches"], 20);
    for (const char* field : {"launches", "products"})
      EXPECT_EQ(counted[field], tallied[field]) << field;
    return tallied;
  }

  static std::string recipe(const std::string& name) {
    return source_folder() / "configs" / (name + ".yaml");
  }
};

TEST_F(Counting, AgreesWithTheSimulatorForEveryFamily) {
  for (const char* name :
       {"conformer", "quartznet", "zipformer", "cr_ctc", "wav2vec2", "pretraining", "whisper"}) {
    SCOPED_TRACE(name);
    const SmallModel model = small_model(name);
    folder.write("small.yaml", model.config);
    expect_same_counts(Words{at("small.yaml")} + model.overrides +
                       Words{"device=auto", "precision=bf16", "memory.assumed_seconds=1"});
  }
}

TEST_F(Counting, TheHandWrittenKernelsNeitherSpillNorFightOverBanks) {
  const Json tallied =
      expect_same_counts({recipe("parakeet-tdt-1.1b"), "model.encoder.blocks=2", "batch.seconds=30",
                          "batch.groups=1", "memory.recompute=on"});
  for (const char* name :
       {"FlashAttentionForward", "FlashGradients", "FusedJointForward", "FusedJointBackward",
        "GatedConvolutionForward", "GatedConvolutionGradients", "LayerNormInOnePass",
        "TiledStemForward", "TiledStemBackward", "SweepsInSharedMemory"}) {
    const Json& kernel = tallied.at("kernels").at(name);
    EXPECT_GT(kernel["registers"], 0) << name;
    EXPECT_EQ(kernel["stack_bytes"], 0) << name;
    EXPECT_LT(100 * kernel["bank_conflicts"].get<int64_t>(),
              kernel["shared_wavefronts"].get<int64_t>())
        << name;
  }
  // This one does have conflicts, which shows that they are seen.
  EXPECT_GT(tallied.at("kernels").at("SmallTransposes")["bank_conflicts"], 0);
}

TEST_F(Counting, TheLargeRecipesStayWithinTheirBudgets) {
  const auto expect_within = [](const char* name, int launches, int products, double gigabytes) {
    const Json step = count({name, "batch.seconds=600"});
    EXPECT_LE(step["launches"], launches) << name;
    EXPECT_LE(step["products"], products) << name;
    EXPECT_LE(step["other_bytes"], 1e9 * gigabytes) << name;
  };
  expect_within("parakeet-tdt-1.1b", 1300, 1200, 115);
  expect_within("fastconformer-large-tdt", 650, 550, 26);
}

TEST_F(Counting, ASmallCardRecomputesRatherThanTakeManyMicroBatches) {
  const Words config = {"parakeet-tdt-1.1b", "batch.seconds=600", "memory.device=22GiB"};
  const Json chosen = count(config), split = count(config + Words{"memory.recompute=off"});
  EXPECT_LE(chosen["calls"], 3500);
  EXPECT_LT(chosen["micro_batches"], split["micro_batches"]);
  EXPECT_LT(chosen["estimated_milliseconds"], split["estimated_milliseconds"]);
}

TEST_F(Counting, PlanEstimatesTheRunOnlyForANamedCard) {
  const Words plan = {"plan", "fastconformer-large-tdt", "batch.seconds=600", "train.steps=1000"};
  const auto on = [&](const char* card) {
    return Json::parse(run(0, plan + Words{"--card", card, "--json"}).out);
  };
  const Json fast = on("h100");
  const double step = fast["estimated_step_seconds"];
  EXPECT_DOUBLE_EQ(fast["estimated_seconds"], 1000 * step);
  const double counted =
      count({"fastconformer-large-tdt", "batch.seconds=600"})["estimated_milliseconds"];
  EXPECT_NEAR(1000 * step / counted, 1, 0.15);
  EXPECT_GT(on("a10g")["estimated_step_seconds"], 4 * step);

  EXPECT_THAT(run(0, plan + Words{"--card", "h100"}).out,
              testing::HasSubstr("An estimate, not a measurement"));
  EXPECT_FALSE(Json::parse(run(0, plan + Words{"device=cuda", "memory.device=22GiB", "--json"}).out)
                   .contains("estimated_step_seconds"));
  const Finished unknown = run(0, plan + Words{"--card", "h1000"});
  EXPECT_EQ(unknown.status, 2);
  EXPECT_THAT(unknown.log, testing::HasSubstr("Give one of h100"));
}

}  // namespace
}  // namespace headroom::test
