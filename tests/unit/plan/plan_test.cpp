#include "device/host.h"
#include "plan/assignment.h"
#include "tests/support/files.h"
#include "train/setup/learner.h"

namespace headroom::plan {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

train::Config config_of(const std::string& recipe, const std::vector<std::string>& overrides = {}) {
  train::Config config =
      train::Recipe(test::source_folder() / "configs" / (recipe + ".yaml"), overrides).config();
  config.model.vocabulary = config.assumed_vocabulary();
  return config;
}

MemoryPlan plan_for_gpus(const train::Config& config, int ranks, int64_t limit, int64_t host = 0) {
  return train::TrainingGraph(config, {DeviceKind::kCuda, DType::kBf16})
      .plan(config, assumed_workload(config.features, config.memory.assumed_seconds),
            std::vector(ranks, RankLimits{limit, host}));
}

TEST(Plan, TakesTheFastestStrategyThatFitsParakeet) {
  const train::Config config = config_of("parakeet-tdt-1.1b");
  struct Case {
    int ranks;
    int64_t gibibytes;
    bool sharded, offloaded;
    double state_gibibytes;
  };
  for (const Case& c : {Case{4, 79, false, false, 17.9},
                        {4, 22, true, false, 9.0},
                        {1, 22, false, false, 17.9},
                        {1, 11, false, true, 6.0}}) {
    SCOPED_TRACE(fmt::format("{} x {} GiB", c.ranks, c.gibibytes));
    const MemoryPlan plan = plan_for_gpus(config, c.ranks, c.gibibytes * kGiB);
    EXPECT_EQ(plan.refusal, "");
    EXPECT_EQ(plan.placement.shards(), c.sharded);
    EXPECT_EQ(plan.placement.offloaded, c.offloaded);
    EXPECT_NEAR(static_cast<double>(plan.ranks[0].state()) / kGiB, c.state_gibibytes, 0.06);
    EXPECT_LE(plan.ranks[0].planned() + plan.ranks[0].margin, c.gibibytes * kGiB);
    EXPECT_GT(plan.ranks[0].longest_seconds, 60);
  }
}

TEST(Plan, FitsLongClipsOfTheXlModel) {
  const MemoryPlan plan = plan_for_gpus(
      config_of("fastconformer-xl-ctc", {"memory.assumed_seconds=45"}), 1, 40'000'000'000);
  EXPECT_EQ(plan.refusal, "");
  EXPECT_FALSE(plan.placement.offloaded);
}

TEST(Plan, FitsZipformerWithOutliersOfTwoMinutesOnOneSmallCard) {
  const train::Config config = config_of("zipformer", {"batch.seconds=1000"});
  Workload workload = assumed_workload(config.features, 15);
  workload.scan = [usual = workload.scan](const Workload::Visit& visit) {
    usual(visit);
    visit(3, 12'000, std::string(540, 'x'));
  };
  const MemoryPlan plan = train::TrainingGraph(config, {DeviceKind::kCuda, DType::kF16})
                              .plan(config, workload, {{16 * kGiB, 0}});
  EXPECT_EQ(plan.refusal, "");
  EXPECT_THAT(plan.oversize, IsEmpty());
  EXPECT_THAT(plan.warnings, IsEmpty());
  EXPECT_LE(plan.ranks[0].planned() + plan.ranks[0].margin, 16 * kGiB);
}

TEST(Plan, WhatARefusalSaysWouldFitDoesFit) {
  const train::Config config = config_of("parakeet-tdt-1.1b");
  const auto advice = [](const std::string& refusal, const std::string& key) {
    EXPECT_THAT(refusal, HasSubstr(key));
    return leading_integer(refusal.c_str() + refusal.find(key) + key.size()) * kMiB;
  };
  const int64_t device = advice(plan_for_gpus(config, 1, 4 * kGiB).refusal, "memory.device=");
  EXPECT_EQ(plan_for_gpus(config, 1, device).refusal, "");
  EXPECT_NE(plan_for_gpus(config, 1, device - 100 * kMiB).refusal, "");
  const int64_t host =
      advice(plan_for_gpus(config, 1, 11 * kGiB, 8 * kGiB).refusal, "memory.host=");
  EXPECT_EQ(plan_for_gpus(config, 1, 11 * kGiB, host).refusal, "");
  EXPECT_THAT(
      plan_for_gpus(config_of("parakeet-tdt-1.1b", {"memory.offload=off"}), 1, 11 * kGiB).refusal,
      AllOf(HasSubstr("short"), HasSubstr("memory.offload on auto")));
}

TEST(Plan, ABatchInSamplesIsRefused) {
  EXPECT_THAT(test::refusal_of(
                  [] { plan_for_gpus(config_of("tiny-ctc", {"batch.seconds=1400000"}), 2, kGiB); }),
              HasSubstr("counts seconds"));
}

TEST(Plan, CountsTheLoadersWaveformsAndTakesFewerThreadsToFit) {
  const train::Config config = config_of("tiny-ctc");
  const train::TrainingGraph training_graph(config, {DeviceKind::kCuda, DType::kBf16});
  Workload workload = assumed_workload(config.features, 15);
  const auto plan = [&](int64_t host) {
    return training_graph.plan(config, workload, {{8 * kGiB, host}});
  };
  const int64_t from_features = plan(0).ranks[0].host;
  workload.waveform_samples = 10'000'000;
  const int64_t scratch = data::Loader::scratch_bytes(workload.waveform_samples);
  EXPECT_EQ(plan(0).ranks[0].host, from_features + 8 * scratch);
  EXPECT_EQ(plan(from_features + 3 * scratch).loader_threads, 3);
  EXPECT_THAT(plan(from_features + scratch / 2).refusal, HasSubstr("memory.host="));
}

TEST(Plan, WeighsWhatIsLostByItsShareOfTheMix) {
  Workload workload = assumed_workload({}, 15);  // Of 14, 15 and 16 s.
  EXPECT_NEAR(share_of_audio(workload, {0}), 14.0 / 45, 1e-3);
  workload.mix = data::mix_of({2, 1}, {1, 9});
  EXPECT_NEAR(share_of_audio(workload, {0}), 0.1 * 14 / 29, 1e-3);
  EXPECT_DOUBLE_EQ(share_of_audio(workload, {2}), 0.9);
}

TEST(Planner, MemoryIsLinearInLength) {
  const train::TrainingGraph training_graph(config_of("tiny-ctc"), {});
  const auto bytes = [&](int minutes) {
    return training_graph.planner.least_bytes(one_group({{6000 * minutes, 840 * minutes}}));
  };
  EXPECT_LT(bytes(10), 900 * kMiB);
  EXPECT_LT(bytes(20), 2.2 * static_cast<double>(bytes(10)));
}

TEST(Planner, TheLogitsOfAWholeLatticeNeverExist) {
  const auto bytes = [](const std::string& vocabulary) {
    const train::TrainingGraph training_graph(
        config_of("tiny-tdt", {"model.vocabulary=" + vocabulary}), {});
    return training_graph.planner.fastest(one_group(std::vector(32, UtteranceSize{800, 72})))
        .bytes();
  };
  EXPECT_LT(bytes("8192"), bytes("64") + 16 * kMiB);
}

TEST(Planner, RecomputesOnlyAsMuchAsItMust) {
  const train::TrainingGraph training_graph(config_of("fastconformer-large-tdt"), {});
  const graph::BatchShape shape = one_group({{1500, 60}, {1200, 50}});
  const int64_t most = training_graph.planner.fastest(shape).bytes();
  const int64_t least = training_graph.planner.least_bytes(shape);
  EXPECT_LT(least, most / 3);
  EXPECT_FALSE(training_graph.planner.fit(shape, least - 1));
  std::vector<int> recomputed;
  for (const int64_t budget : {most, (3 * most + least) / 4, (most + 3 * least) / 4, least}) {
    const graph::Layout layout =
        training_graph.planner.fit(shape, budget).value_or(training_graph.planner.fastest(shape));
    EXPECT_LE(layout.bytes(), budget);
    recomputed.push_back(layout.program().options().recomputed_blocks);
  }
  EXPECT_EQ(recomputed.front(), 0);
  EXPECT_TRUE(std::is_sorted(recomputed.begin(), recomputed.end(), std::less_equal()))
      << testing::PrintToString(recomputed);
}

TEST(FitCheck, FindsExactlyWhatDoesNotFit) {
  const train::TrainingGraph training_graph(config_of("tiny-tdt"), {});
  const auto size_of = [](int index) {
    return UtteranceSize{1 + static_cast<int>(RandomKey{1}.below(3000, index)),
                         static_cast<int>(RandomKey{2}.below(600, index))};
  };
  const Workload workload{100,
                          [&](const Workload::Visit& visit) {
                            for (int i = 0; i < 300; ++i)
                              visit(i, size_of(i).frames, std::string(size_of(i).tokens, 'x'));
                          },
                          [](std::string_view text) { return static_cast<int>(text.size()); }};
  std::vector<int64_t> expected;
  for (int i = 0; i < 300; ++i) {
    if (training_graph.planner.least_bytes(one_group({size_of(i)})) > 16 * kMiB)
      expected.push_back(i);
  }
  EXPECT_THAT(expected.size(), AllOf(testing::Gt(30), testing::Lt(270)));
  EXPECT_EQ(FitCheck(workload, Survey(workload), training_graph.planner, 16 * kMiB).too_large,
            expected);
}

TEST(Assignment, BalancesCostAndRespectsMemory) {
  const auto groups_of = [](const std::vector<int>& frames) {
    std::vector<data::Group> groups(frames.size());
    for (int i = 0; i < std::ssize(frames); ++i)
      groups[i] = {{.index = i, .frames = frames[i]}, {.index = 99}};
    return groups;
  };
  MemoryPlan plan{
      .ranks = {{.limits = {5}, .group_frames = 100}, {.limits = {5}, .group_frames = 100}}};
  EXPECT_THAT(assign_groups(groups_of({10, 30, 10, 10}), plan),
              ElementsAre(ElementsAre(1), ElementsAre(0, 2, 3)));
  EXPECT_THAT(assign_groups(groups_of({50}), plan), ElementsAre(ElementsAre(0), IsEmpty()));
  plan.ranks[0] = {.limits = {4}, .group_frames = 20};
  EXPECT_THAT(assign_groups(groups_of({30, 30, 10}), plan),
              ElementsAre(ElementsAre(2), ElementsAre(0, 1)));
  plan.demanding = {0, 1};
  EXPECT_THAT(assign_groups(groups_of({10, 10, 10}), plan),
              ElementsAre(ElementsAre(2), ElementsAre(0, 1)));
  plan.easy_frames = 9;
  EXPECT_THAT(assign_groups(groups_of({10, 9}), plan), ElementsAre(ElementsAre(1), ElementsAre(0)));
}

TEST(Host, TakesTheTightestCgroupLimit) {
  const test::TempFolder root;
  root.write("proc/meminfo", "MemTotal:   1000 kB\n");
  EXPECT_EQ(host::memory_limit(root.path()), 1'024'000);
  root.write("proc/self/cgroup", "0::/job/step\n");
  root.write("sys/fs/cgroup/job/memory.max", "5000\n");
  root.write("sys/fs/cgroup/job/step/memory.max", "max\n");
  EXPECT_EQ(host::memory_limit(root.path()), 5000);
  root.write("proc/self/cgroup", "4:memory:/job\n0::/\n");
  root.write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "7000\n");
  EXPECT_EQ(host::memory_limit(root.path()), 7000);
}

}  // namespace
}  // namespace headroom::plan
