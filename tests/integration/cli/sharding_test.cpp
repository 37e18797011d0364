// Sharded weights, and groups of ranks.

#include <sys/resource.h>

#include "base/units.h"
#include "tests/support/program/program.h"
#include "tests/support/program/small_models.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

const Words kWeights = {"memory.sharding=weights"};
const Words kPairs = {"memory.sharding_group=2"};
// A model whose blocks outweigh its ends, so that each is gathered by itself.
const Words kDeep = {"model.encoder.blocks=4"};

class Sharding : public Program {
 protected:
  static Json plan(const Words& arguments) { return json_of(Words{"plan"} + arguments); }

  Json plan_small(const Words& overrides) const {
    return plan(Words{at("small.yaml"), "data.train=" + at("train.jsonl")} + overrides);
  }

  void expect_same_validation(const std::string& name, const std::string& expected) const {
    const Json found = records(name + "/validation.jsonl").back();
    const Json wanted = records(expected + "/validation.jsonl").back();
    EXPECT_NEAR(found["loss"].get<double>() / wanted["loss"].get<double>(), 1, 1e-3);
    EXPECT_EQ(found["undecoded"], 0);
  }

  Words validated() const {
    return {"data.valid=" + at("valid.jsonl"), "validation.every_steps=7"};
  }
};

class EveryFamily : public Sharding, public testing::WithParamInterface<std::string> {};

// The families' configs cover all three optimizers. Some have fewer groups of utterances than there
// are ranks, so that a rank is idle.
TEST_P(EveryFamily, TrainsAndValidatesAsOneRankDoes) {
  const SmallModel model = small_model(GetParam());
  folder.write("small.yaml", model.config);
  const Words keys = model.overrides + validated() + Words{"train.steps=20", "batch.groups=3"};
  const std::vector<Json> expected = train(0, "alone", keys);
  int count = 0;
  for (const auto& [ranks, more] : {std::pair(2, Words{"memory.recompute=on"}),
                                    {3, {}},
                                    {4, {"memory.offload=on"}},
                                    {4, kPairs}}) {
    const std::string name = fmt::format("run-{}", count++);
    expect_same_training(train(ranks, name, keys + kWeights + more), expected);
    expect_same_validation(name, "alone");
    EXPECT_THAT(contents_of(at(name + "/ranks.json")), HasSubstr("The weights, the gradients"));
  }
}

INSTANTIATE_TEST_SUITE_P(Sharding, EveryFamily,
                         testing::Values("conformer", "quartznet", "zipformer", "cr_ctc",
                                         "wav2vec2", "pretraining", "whisper"),
                         [](const testing::TestParamInfo<std::string>& each) {
                           return each.param;
                         });

class EveryOptimizer : public Sharding, public testing::WithParamInterface<std::string> {};

TEST_P(EveryOptimizer, ResumesWithEveryOtherStrategyAndRankCount) {
  const Words keys = kDeep +
                     Words{"optimizer.kind=" + GetParam(),
                           "average.kind=ema",
                           "average.decay=0.8",
                           "train.freeze=[encoder.subsampling, encoder.layers.1.conv]",
                           "train.freeze_until=[encoder.layers.2@5]",
                           "train.steps=18"} +
                     validated();
  const std::vector<std::pair<int, Words>> legs = {
      {3, kWeights},
      {0, {}},
      {4, kWeights + kPairs},
      {2, {"memory.sharding=on"}},
      {6, kWeights + Words{"memory.sharding_group=3", "memory.offload=on"}},
      {3, {"memory.sharding=off"}},
      {4, kPairs + Words{"memory.sharding=on"}},
      {2, kWeights}};
  int step = 0;
  for (const auto& [ranks, strategy] : legs) {
    const Finished leg = run(ranks, training("run") + keys + strategy +
                                        Words{fmt::format("train.stop_after={}", step += 2)});
    ASSERT_EQ(leg.status, 75) << leg.log;
  }
  expect_same_training(train(5, "run", keys + kWeights), train(0, "alone", keys));
  expect_same_validation("run", "alone");
}

INSTANTIATE_TEST_SUITE_P(Sharding, EveryOptimizer,
                         testing::Values("adamw", "novograd", "scaled_adam"),
                         [](const testing::TestParamInfo<std::string>& each) {
                           return each.param;
                         });

TEST_F(Sharding, AResumeInBf16IsExact) {
  const Words keys = kWeights + kPairs +
                     Words{"precision=bf16", "train.steps=4", "train.freeze=[encoder.layers.0]"};
  ASSERT_EQ(run(4, training("run") + keys + Words{"train.stop_after=2"}).status, 75);
  expect_same_training(train(4, "run", keys), train(4, "whole", keys), 0);
  for (const char* file : {"rank-0.safetensors", "rank-3.safetensors"}) {
    EXPECT_TRUE(contents_of(folder / "run/checkpoints/step-4" / file) ==
                contents_of(folder / "whole/checkpoints/step-4" / file));
  }
}

TEST_F(Sharding, UnequalRanksRunUnequalNumbersOfMicroBatches) {
  const Words keys =
      kDeep + kWeights + kPairs + validated() + Words{"batch.seconds=32", "batch.groups=12"};
  const Json roomy = plan_small(keys + Words{"--ranks=4"})["ranks"][0];
  const int64_t tight =
      roomy["state_bytes"].get<int64_t>() + roomy["activation_bytes"].get<int64_t>() / 4;
  const std::vector<Json> metrics =
      train(4, "run", keys + Words{fmt::format("memory.device=[1GB, {}B, 1GB, 1GB]", tight)});
  expect_same_training(metrics, train(0, "alone", keys));
  EXPECT_GT(metrics.front()["micro_batches"], 1);
  EXPECT_THAT(records("run/incidents.jsonl"), IsEmpty());
}

TEST_F(Sharding, GradientsMayPassBetweenGroupsInBf16) {
  const Words keys = {"train.steps=6", "cluster.verify_every_steps=1"};
  const std::vector<Json> expected = train(0, "alone", keys);
  for (const std::string sharding : {"off", "on", "weights"}) {
    const std::vector<Json> metrics = train(
        6, sharding,
        keys + kPairs + Words{"memory.sharding=" + sharding, "cluster.gradient_precision=bf16"});
    expect_same_training(metrics, expected, 1e-2);
    // Rounding shows in the first gradient, and is the same on every replica.
    EXPECT_GT(
        std::abs(metrics[0]["grad_norm"].get<double>() / expected[0]["grad_norm"].get<double>() -
                 1),
        1e-6);
    EXPECT_THAT(records(sharding + "/incidents.jsonl"), IsEmpty());
  }
}

class EveryFailure : public Sharding, public testing::WithParamInterface<std::pair<int, int>> {};

// Each rank in turn fails at one op after another, two ranks at every fifth, and then every rank at
// every collective.
TEST_P(EveryFailure, AnOomAtEveryOpAndEveryCollectiveLosesNothing) {
  const auto [ranks, group] = GetParam();
  constexpr int kOps = 125, kCollectives = 16;
  Words moments;
  int step = 0;
  for (int op = 0; op < kOps; ++op) {
    moments.push_back(fmt::format("{}@{}:{}", op % ranks, ++step, op));
    if (op % 5 == 0) moments.push_back(fmt::format("{}@{}:{}", (op + 1) % ranks, step, op / 2));
  }
  for (int collective = 0; collective < kCollectives; ++collective) {
    for (int rank = 0; rank < ranks; ++rank)
      moments.push_back(fmt::format("{}@{}:c{}", rank, ++step, collective));
  }
  const Words keys = {fmt::format("train.steps={}", step),
                      "model.encoder.blocks=1",
                      "batch.seconds=10",
                      "batch.groups=4",
                      "schedule.learning_rate=3e-4",
                      "model.encoder.subsampling_channels=16"};
  expect_same_training(train(ranks, "drilled",
                             keys + kWeights +
                                 Words{fmt::format("memory.sharding_group={}", group),
                                       "drill.oom=[" + join(moments, ",") + "]"}),
                       train(0, "clean", keys));
  const std::vector<Json> incidents = records("drilled/incidents.jsonl");
  for (const Json& incident : incidents) EXPECT_EQ(incident["action"], "retried");
  ASSERT_THAT(incidents, SizeIs(moments.size()));
  EXPECT_THAT(incidents.back()["message"].get<std::string>(),
              HasSubstr("before the last collective"));
}

INSTANTIATE_TEST_SUITE_P(Sharding, EveryFailure,
                         testing::Values(std::pair(2, 2), std::pair(3, 3), std::pair(4, 2)));

TEST_F(Sharding, AnIdleRankGetsOverAFailureWithoutAReplay) {
  const Words keys = kDeep + Words{"batch.groups=1", "batch.seconds=4", "train.steps=4"};
  expect_same_training(
      train(4, "run", keys + kWeights + kPairs + Words{"drill.oom=[1@2:c3, 3@3:c0, 0@3:c9]"}),
      train(0, "clean", keys));
  const std::vector<Json> incidents = records("run/incidents.jsonl");
  ASSERT_THAT(incidents,
              SizeIs(2));  // The second group has no round at all, so rank 3 never fails.
  EXPECT_THAT(incidents[0]["message"].get<std::string>(), HasSubstr("while exchanging weights"));
}

TEST_F(Sharding, ANanIsNamedAndCanBeReplayedOnShards) {
  const std::vector<Json> metrics =
      train(3, "run", kDeep + kWeights + Words{"drill.nan=2@5", "train.steps=6"});
  const std::vector<Json> incidents = records("run/incidents.jsonl");
  ASSERT_THAT(incidents, SizeIs(1));
  EXPECT_THAT(incidents[0]["utterances"], SizeIs(1));
  EXPECT_TRUE(metrics[4]["grad_norm"].is_number());
  const Words replay = {"replay", at("run"), "--incident=1"};
  const Finished shared = run(2, replay + kWeights);
  EXPECT_THAT(shared.log, HasSubstr("sharded over 2 ranks"));
  EXPECT_THAT(shared.out,
              AllOf(HasSubstr("every value was finite"), testing::Eq(run(0, replay).out)));
}

TEST_F(Sharding, AFlippedBitIsFoundAndUndone) {
  const Words keys = kWeights + kPairs + Words{"checkpoint.every_steps=4", "train.steps=10"};
  expect_same_training(train(4, "run", keys + Words{"drill.corrupt=3@6"}), train(4, "clean", keys),
                       0);
  const std::vector<Json> incidents = records("run/incidents.jsonl");
  ASSERT_THAT(incidents, SizeIs(1));
  EXPECT_EQ(incidents[0]["kind"], "corruption");
  EXPECT_EQ(incidents[0]["rank"], 3);
}

TEST_F(Sharding, ThawingAndSwappingTheAverageRaiseNoAlarm) {
  train(2, "run",
        kWeights + validated() +
            Words{"precision=bf16", "train.steps=9", "batch.seconds=6", "average.kind=ema",
                  "cluster.verify_every_steps=1",
                  "train.freeze_until=[encoder.layers.0@3, encoder.layers.1@9]"});
  EXPECT_THAT(records("run/incidents.jsonl"), IsEmpty());
}

TEST_F(Sharding, TheWatchdogNamesARankThatHangsInMidGather) {
  const Finished finished = run(4, training("run") + kDeep + kWeights + kPairs +
                                       Words{"drill.hang=3@3:20", "cluster.timeout_seconds=4"});
  EXPECT_EQ(finished.status, 76) << finished.log;
  EXPECT_THAT(finished.log, AllOf(testing::ContainsRegex("rank 3 .* has made no progress"),
                                  Not(HasSubstr("silent"))));
}

TEST_F(Sharding, ADrillOfCollectivesNeedsShardedWeights) {
  const Finished finished = run(2, training("run") + Words{"drill.oom=1@2:c1"});
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.log, HasSubstr("memory.sharding=weights"));
}

TEST_F(Sharding, EvalShardsAModelThatLeavesLittleRoom) {
  const Words model = {"model.encoder.width=96", "model.encoder.feed_forward=384",
                       "model.encoder.blocks=12", "train.steps=1"};
  train(0, "run", model);
  const int64_t weights = 4 * plan_small(model)["parameters"].get<int64_t>();
  const Words eval = {"eval", at("run"), at("valid.jsonl"), "--json"};
  for (const std::string& limit :
       {fmt::format("{}B", weights + 200'000), fmt::format("[{}B, 1GB]", weights)}) {
    const Finished finished = run(2, eval + Words{"memory.device=" + limit});
    ASSERT_EQ(finished.status, 0) << finished.log;
    EXPECT_THAT(finished.log, HasSubstr("sharded over 2 ranks"));
    EXPECT_EQ(Json::parse(finished.out)["undecoded"], 0);
  }
}

TEST_F(Sharding, AGroupMustDivideTheRanks) {
  const Finished finished = run(3, training("run") + kWeights + kPairs);
  EXPECT_EQ(finished.status, 2);
  EXPECT_EQ(finished.mentions("memory.sharding_group=2 does not divide the 3 ranks"), 1)
      << finished.log;
}

TEST_F(Sharding, ThePlannerShardsWeightsOnlyWhenItMust) {
  const Words cards = {"device=cuda", "memory.device=22GiB", "--ranks=8"};
  const Json huge =
      plan(Words{"wav2vec2-large", "model.encoder.width=2048", "model.encoder.blocks=128",
                 "model.encoder.heads=16", "model.encoder.feed_forward=8192"} +
           cards);
  EXPECT_GT(huge["parameters"], 6.4e9);
  EXPECT_EQ(huge["sharded_weights"], true);
  EXPECT_EQ(huge["offload"], false);
  EXPECT_EQ(plan(Words{"wav2vec2-xxl"} + cards)["parameters"], huge["parameters"]);
  EXPECT_EQ(plan(Words{"parakeet-tdt-1.1b"} + cards)["sharded_weights"], false);
  const Finished refused = run(0, Words{"plan", "wav2vec2-xxl", "memory.sharding=on"} + cards);
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.log, HasSubstr("memory.sharding on auto"));
}

TEST_F(Sharding, TheGroupFollowsFromMemoryAndTheLinks) {
  const auto group = [&](const Words& keys) {
    return plan(Words{"wav2vec2-xxl", "model.encoder.blocks=48", "batch.seconds=3200", "--ranks=32",
                      "--card=a100-40", "memory.sharding=weights", "memory.offload=off"} +
                keys)["sharding_group"];
  };
  EXPECT_EQ(group({}), 8);
  EXPECT_EQ(group({"cluster.node_ranks=4"}), 4);
  EXPECT_EQ(group({"memory.device=7GiB"}), 16);
  // A larger group leaves room for larger micro-batches, which pays only if the network is fast.
  EXPECT_EQ(group({"memory.device=9GiB", "cluster.network_bandwidth=3"}), 8);
  EXPECT_GT(group({"memory.device=9GiB", "cluster.network_bandwidth=400"}), 8);
}

TEST_F(Sharding, WeightsWithinANodeBeatStateAcrossASlowNetwork) {
  const Json chosen = plan({"wav2vec2-xxl", "--card=a100-40", "--ranks=120", "batch.seconds=7200",
                            "cluster.network_bandwidth=5"});
  EXPECT_EQ(chosen["sharded_weights"], true);
  EXPECT_EQ(chosen["sharding_group"], 8);
  // Here one node is too small, and two do not divide the ranks.
  EXPECT_EQ(plan({"wav2vec2-xxl", "--card=a100-40", "memory.device=14GiB", "memory.offload=off",
                  "--ranks=120", "batch.seconds=14400"})["sharding_group"],
            24);
}

// In fp32 its weights and gradients take 8 bytes a parameter, which is twice each rank's limit.
TEST_F(Sharding, NoProcessHoldsAModelThatExceedsItsLimit) {
  SKIP_IF_SANITIZED();
  constexpr int kRanks = 8;
  constexpr int64_t kDevice = 400 * kMiB;
  const Words model = {"model.encoder.width=384",
                       "model.encoder.feed_forward=1536",
                       "model.encoder.blocks=30",
                       "model.head=ctc",
                       "batch.seconds=8",
                       "batch.groups=8",
                       "train.steps=2"};
  const Words device = {fmt::format("memory.device={}B", kDevice)};
  const Json planned = plan_small(model + device + Words{fmt::format("--ranks={}", kRanks)});
  ASSERT_GT(8 * planned["parameters"].get<int64_t>(), 2 * kDevice * 9 / 10);
  const Json& rank = planned["ranks"][0];
  const int64_t host =
      rank["host_bytes"].get<int64_t>() - rank["checkpoint_copy_bytes"].get<int64_t>() + kMiB;
  const auto peak = [] {
    rusage usage{};
    getrusage(RUSAGE_CHILDREN, &usage);
    return int64_t{usage.ru_maxrss} * 1024;
  };

  // It initialises and saves, and then resumes on the same limits.
  const Words keys = model + device + Words{fmt::format("memory.host={}B", host)};
  ASSERT_EQ(run(kRanks, training("run") + keys + Words{"train.stop_after=1"}).status, 75);
  EXPECT_THAT(train(kRanks, "run", keys), SizeIs(2));
  fmt::print("{} parameters; the peak is {} of {} + {}\n", planned["parameters"].dump(),
             format_bytes(peak()), format_bytes(kDevice), format_bytes(host));
  EXPECT_LE(peak(), kDevice + host);

  // It exports, imports and decodes.
  ASSERT_EQ(run(0, {"export", at("run"), "--format=nemo", "--out", at("big.nemo")}).status, 0);
  EXPECT_THAT(train(kRanks, "tuned", keys + Words{"model.init=" + at("big.nemo"), "train.steps=1"}),
              SizeIs(1));
  const Words eval = {"eval", at("run"), at("valid.jsonl"), "--json", "memory.device=300MiB"};
  const Finished refused = run(0, eval);
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.log, HasSubstr("start several ranks"));
  const Finished shared = run(3, eval);
  ASSERT_EQ(shared.status, 0) << shared.log;
  EXPECT_LE(peak(), kDevice + host);
  const Json whole = Json::parse(run(0, eval + Words{"memory.device=2GiB"}).out);
  EXPECT_NEAR(Json::parse(shared.out)["loss"].get<double>() / whole["loss"].get<double>(), 1, 1e-5);
}

TEST_F(Sharding, TranscribeGivesTheSameWordsFromShards) {
  train(0, "run", kDeep + Words{"train.steps=2"});
  const Words command = {"transcribe",     at("run"),      at("clip 0.wav"), at("missing.wav"),
                         at("clip 1.wav"), "--timestamps", "decode.beam=2"};
  const Finished alone = run(0, command), shared = run(3, command + kWeights);
  EXPECT_THAT(shared.log, HasSubstr("sharded over 3 ranks"));
  EXPECT_EQ(shared.status, 2);
  EXPECT_EQ(shared.mentions("1 of 3 recordings"), 1);
  EXPECT_EQ(shared.out, alone.out);
}

}  // namespace
}  // namespace headroom::test
