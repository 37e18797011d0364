// Sharded weights on simulated GPUs, where a missing wait between the streams is an error.

#include "tests/integration/cuda/simulated.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

struct Layout {
  int ranks, group;
  Words more;
};

const std::array kLayouts = {Layout{2, 2, {"memory.recompute=on"}},
                             Layout{3, 3, {"memory.offload=on"}}, Layout{4, 4}, Layout{4, 2}};
const std::array<std::string, 7> kModels = {"conformer", "quartznet",   "zipformer", "cr_ctc",
                                            "wav2vec2",  "pretraining", "whisper"};

class ShardedGpus : public Simulated, public testing::WithParamInterface<std::tuple<int, int>> {};

// The short form gives each model one layout, and the long form gives it all of them for 20 steps.
// Each run runs out of memory in an op and in a collective, resumes, and validates.
TEST_P(ShardedGpus, TrainAsOneCpuRankDoes) {
  const auto [model, place] = GetParam();
  if (place != (model + 3) % std::ssize(kLayouts)) SKIP_UNLESS_LONG();
  const Layout& layout = kLayouts.at(place);
  use_model(kModels.at(model));
  const Words shared = {"precision=fp32", wants_long_tests() ? "train.steps=20" : "train.steps=4",
                        "batch.groups=3", "data.valid=" + at("valid.jsonl"),
                        "validation.every_steps=0"};
  const Words command =
      on_gpu("gpu", shared + layout.more +
                        Words{"memory.sharding=weights",
                              fmt::format("memory.sharding_group={}", layout.group),
                              "drill.oom=[0@2, 1@3:c2]"});
  const std::string settings = fmt::format("cards=4 seed={}", 4 * model + place);
  const Finished stopped =
      simulate(layout.ranks, settings, command + Words{"train.stop_after=2"}, 280);
  ASSERT_EQ(stopped.status, 75) << stopped.log;
  const Finished resumed = simulate(layout.ranks, settings, command, 280);
  ASSERT_EQ(resumed.status, 0) << resumed.log;
  EXPECT_THAT(resumed.log, HasSubstr("The weights, the gradients"));
  EXPECT_EQ(stopped.mentions("as a drill") + resumed.mentions("as a drill"), 2);
  expect_same_training(records("gpu/metrics.jsonl"), on_cpu(shared));
  EXPECT_NEAR(records("gpu/validation.jsonl").back()["loss"].get<double>() /
                  records("cpu/validation.jsonl").back()["loss"].get<double>(),
              1, 1e-3);
}

INSTANTIATE_TEST_SUITE_P(EveryFamily, ShardedGpus,
                         testing::Combine(testing::Range(0, 7), testing::Range(0, 4)),
                         [](const testing::TestParamInfo<std::tuple<int, int>>& each) {
                           const Layout& layout = kLayouts.at(std::get<1>(each.param));
                           return fmt::format("{}_{}_in_groups_of_{}",
                                              kModels.at(std::get<0>(each.param)), layout.ranks,
                                              layout.group);
                         });

TEST_F(Simulated, GroupsSumTheirGradientsInBf16) {
  use_model("conformer");
  const Words shared = {"precision=bf16", "train.steps=3", "batch.groups=4"};
  const std::vector<Json> expected = on_cpu(shared);
  for (const std::string sharding : {"on", "weights"}) {
    const Finished finished =
        simulate(4, "cards=4 seed=3",
                 on_gpu(sharding, shared + Words{"memory.sharding=" + sharding,
                                                 "cluster.node_ranks=2", "memory.sharding_group=2",
                                                 "cluster.gradient_precision=bf16"}));
    ASSERT_EQ(finished.status, 0) << finished.log;
    expect_same_training(records(sharding + "/metrics.jsonl"), expected, 5e-2);
  }
}

TEST_F(Simulated, EvalShardsAModelOverGpus) {
  use_model("conformer");
  on_cpu({"train.steps=2"});
  const Words eval = {"eval", at("cpu"), at("valid.jsonl"), "--json", "precision=fp32"};
  const Finished shared =
      simulate(2, "seed=5", eval + Words{"device=cuda", "memory.sharding=weights"});
  ASSERT_EQ(shared.status, 0) << shared.log;
  EXPECT_THAT(shared.log, HasSubstr("sharded over 2 ranks"));
  EXPECT_NEAR(Json::parse(shared.out)["loss"].get<double>() /
                  Json::parse(run(0, eval).out)["loss"].get<double>(),
              1, 1e-4);
}

}  // namespace
}  // namespace headroom::test
