#include <sys/resource.h>

#include "base/text.h"
#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

class Memory : public Program {
 protected:
  Json plan(const Words& overrides) const {
    return json_of(Words{"plan", at("small.yaml"), "data.train=" + at("train.jsonl")} + overrides);
  }
  static int64_t largest(const std::vector<Json>& metrics, const char* key) {
    int64_t most = 0;
    for (const Json& line : metrics) most = std::max<int64_t>(most, line[key]);
    return most;
  }
};

class EveryStrategy : public Memory, public testing::WithParamInterface<int> {};

TEST_P(EveryStrategy, GivesTheUnconstrainedTraining) {
  const auto flag = [&](int bit, const std::string& key) {
    return key + ((GetParam() >> bit & 1) != 0 ? "=on" : "=off");
  };
  const Words strategy = {flag(0, "memory.sharding"), flag(1, "memory.recompute"),
                          flag(2, "memory.offload")};
  const std::vector<Json> expected = train(0, "free");
  expect_same_training(train(2, "roomy", strategy), expected);

  // With a group for each rank, the largest step shows what just one group takes.
  const int64_t one_group =
      largest(train(6, "probe", strategy + Words{"memory.sharding=off"}), "planned_bytes") -
      plan(strategy)["ranks"][0]["state_bytes"].get<int64_t>();
  const int64_t limit =
      one_group + plan(strategy + Words{"--ranks=2"})["ranks"][0]["state_bytes"].get<int64_t>() +
      20'000;
  for (const std::string& limits :
       {fmt::format("{}B", limit), fmt::format("[{}B, {}B]", limit * 3 / 4, 2 * limit)}) {
    const std::vector<Json> tight = train(2, limits, strategy + Words{"memory.device=" + limits});
    expect_same_training(tight, expected);
    EXPECT_GT(largest(tight, "micro_batches"), 1);
    EXPECT_THAT(records(limits + "/incidents.jsonl"), IsEmpty());
  }
}

INSTANTIATE_TEST_SUITE_P(Memory, EveryStrategy, testing::Range(0, 8));

class EveryWorld : public Memory, public testing::WithParamInterface<int> {
 protected:
  static constexpr int kOps = 125;  // More than one block has: forward, again and backward.

  // Op n fails in step (n + 1) * spacing, on one rank after another, and every fifth on all at
  // once.
  static Words drills(int spacing) {
    Words moments;
    for (int op = 0; op < kOps; ++op) {
      for (int rank = 0; rank < GetParam(); ++rank) {
        if (rank != op % GetParam() && op % 5 != 0) continue;
        moments.push_back(fmt::format("{}@{}:{}", rank, (op + 1) * spacing, op));
      }
    }
    return moments;
  }
  static Words overrides(int spacing, const Words& moments) {
    return {fmt::format("train.steps={}", kOps * spacing),
            "model.encoder.blocks=1",
            "batch.seconds=10",
            "batch.groups=4",
            "schedule.learning_rate=3e-4",
            GetParam() % 2 == 0 ? "memory.sharding=on" : "memory.sharding=off",
            "drill.oom=[" + join(moments, ",") + "]"};
  }
};

TEST_P(EveryWorld, RetriesAnOomAtEveryOpWithNothingLost) {
  expect_same_training(train(GetParam(), "drilled", overrides(1, drills(1))),
                       train(0, "clean", overrides(1, {})));
  const std::vector<Json> incidents = records("drilled/incidents.jsonl");
  EXPECT_EQ(incidents.size(), drills(1).size());
  for (const Json& incident : incidents) {
    EXPECT_EQ(incident["kind"], "oom");
    EXPECT_EQ(incident["action"], "retried");
  }
}

TEST_P(EveryWorld, SkipsAnOomAtEveryOpAndLosesNothingElse) {
  const std::vector<Json> metrics =
      train(GetParam(), "run",
            overrides(2, drills(2)) +
                Words{"memory.on_oom=skip", "memory.max_skipped=1", "log.batches=true"});
  const std::vector<Json> batches = records("run/batches.jsonl");
  const std::vector<Json> incidents = records("run/incidents.jsonl");
  EXPECT_EQ(incidents.size(), drills(2).size());
  std::vector<size_t> skipped(batches.size());
  for (const Json& incident : incidents) {
    const size_t step = incident["step"].get<size_t>() - 1;
    Json assigned = Json::array();
    for (const Json& utterance : batches.at(step)["utterances"]) {
      if (utterance["rank"] == incident["rank"]) assigned.push_back(utterance["id"]);
    }
    // The failed micro-batch is the rank's last, and as a rule its only one.
    const Json& ids = incident["utterances"];
    ASSERT_THAT(ids.size(), AllOf(testing::Gt(0), testing::Le(assigned.size())));
    EXPECT_TRUE(std::equal(ids.rbegin(), ids.rend(), assigned.rbegin()));
    skipped[step] += ids.size();
  }
  for (size_t step = 0; step < batches.size(); ++step) {
    EXPECT_EQ(metrics.at(step)["utterances"], batches[step]["utterances"].size() - skipped[step]);
  }
}

INSTANTIATE_TEST_SUITE_P(Memory, EveryWorld, testing::Values(1, 2, 3, 4));

TEST_F(Memory, SkipLeavesOutLogsAndSavesExactlyTheFailedBatch) {
  const Words command =
      training("run") + Words{"memory.on_oom=skip", "drill.oom=1@4", "log.batches=true"};
  const Finished finished = run(2, command);
  ASSERT_EQ(finished.status, 0) << finished.log;
  const std::vector<Json> incidents = records("run/incidents.jsonl");
  ASSERT_THAT(incidents, SizeIs(1));
  const Json& incident = incidents[0];
  EXPECT_EQ(incident["step"], 4);
  EXPECT_EQ(incident["rank"], 1);
  EXPECT_EQ(incident["action"], "skipped");
  EXPECT_GT(incident["bytes"], 0);
  Json assigned = Json::array();
  const Json batch = records("run/batches.jsonl").at(3);
  for (const Json& utterance : batch["utterances"]) {
    if (utterance["rank"] == 1) assigned.push_back(utterance["id"]);
  }
  EXPECT_EQ(incident["utterances"], assigned);
  const Json step = records("run/metrics.jsonl").at(3);
  EXPECT_EQ(step["utterances"], batch["utterances"].size() - assigned.size());
  EXPECT_THAT(finished.log, HasSubstr(fmt::format("skipped {:.1f} s of audio",
                                                  step["skipped_seconds"].get<double>())));

  const Finished replayed = run(0, {"replay", at("run"), "--incident", "1"});
  EXPECT_EQ(replayed.status, 0) << replayed.log;
  EXPECT_THAT(replayed.out, AllOf(HasSubstr(assigned[0].get<std::string>() + ": "),
                                  HasSubstr("every value was finite")));
  EXPECT_EQ(run(0, {"replay", at("run"), "--incident", "2"}).status, 2);
}

TEST_F(Memory, StopSavesAndADrillFiresOnceAcrossResumes) {
  const Words overrides = {"memory.on_oom=stop", "drill.oom=1@4"};
  const Finished stopped = run(2, training("run") + overrides);
  EXPECT_EQ(stopped.status, 1);
  EXPECT_EQ(stopped.mentions(" error: "), 1);
  EXPECT_TRUE(fs::exists(folder / "run/checkpoints/step-3"));
  expect_same_training(train(2, "run", overrides), train(2, "clean"), 0);
}

TEST_F(Memory, ARunStopsPastMaxSkipped) {
  const Finished finished =
      run(2, training("run") + Words{"memory.on_oom=skip", "drill.oom=[0@2,0@3,0@4,0@5]"});
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.log, HasSubstr("memory.max_skipped=0.05"));
  EXPECT_LT(records("run/metrics.jsonl").size(), 6);
}

TEST_F(Memory, ANanIsNamedAndNeverApplied) {
  const std::vector<Json> clean = train(0, "clean");
  const std::vector<Json> metrics = train(3, "run", {"drill.nan=2@5", "memory.sharding=on"});
  const std::vector<Json> incidents = records("run/incidents.jsonl");
  ASSERT_THAT(incidents, SizeIs(1));
  EXPECT_EQ(incidents[0]["kind"], "nonfinite");
  EXPECT_EQ(incidents[0]["rank"], 2);
  EXPECT_THAT(incidents[0]["utterances"], SizeIs(1));
  EXPECT_THAT(incidents[0]["op"].get<std::string>(), HasSubstr("the gradient of"));
  EXPECT_EQ(metrics[4]["utterances"], clean[4]["utterances"].get<int>() - 1);
  EXPECT_NEAR(metrics[19]["loss"].get<double>() / clean[19]["loss"].get<double>(), 1, 0.05);
}

TEST_F(Memory, AnUtteranceThatCanNeverFitIsNamedBeforeStepOne) {
  std::vector<Json> clips = records("train.jsonl");
  clips[5]["id"] = "endless";
  clips[5]["text"] = std::string(20'000, 'a');
  write_records("train.jsonl", clips);
  EXPECT_EQ(plan({"memory.device=4MB"})["oversize"], Json::array({"endless"}));
  const Finished finished = run(2, training("run") + Words{"memory.device=4MB"});
  EXPECT_EQ(finished.status, 0) << finished.log;
  EXPECT_LT(finished.log.find("will be skipped: endless"), finished.log.find("step 1/"));
  const std::vector<Json> incidents = records("run/incidents.jsonl");
  EXPECT_GT(incidents.size(), 3);
  for (const Json& incident : incidents) {
    EXPECT_EQ(incident["kind"], "oversize");
    EXPECT_EQ(incident["utterances"], Json::array({"endless"}));
  }
  EXPECT_EQ(run(0, {"replay", at("run"), "--incident=1", "memory.device=4MB"}).status, 1);

  // It trains where one rank has room.
  train(2, "unequal", {"memory.device=[4MB, 1GB]", "train.steps=4", "model.head=tdt"});
  EXPECT_THAT(records("unequal/incidents.jsonl"), IsEmpty());
}

TEST_F(Memory, PlanNeedsNoGpuAndTellsTheTruth) {
  const Words big = {"plan", (source_folder() / "configs/parakeet-tdt-1.1b.yaml").string(),
                     "device=cuda", "--json"};
  const Json fitting = Json::parse(run(0, big + Words{"memory.device=22GiB", "--ranks", "4"}).out);
  EXPECT_EQ(fitting["fits"], true);
  EXPECT_THAT(fitting["ranks"], SizeIs(4));
  const Finished refused = run(0, big + Words{"memory.device=4GiB"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_EQ(Json::parse(refused.out)["fits"], false);

  const Json planned = plan({"--ranks=2"})["ranks"][0];
  const std::vector<Json> metrics = train(2, "run");
  EXPECT_LE(largest(metrics, "peak_bytes"), planned["planned_bytes"]);
  EXPECT_GE(largest(metrics, "peak_bytes"), 0.7 * planned["planned_bytes"].get<double>());
  SKIP_IF_SANITIZED();
  EXPECT_LE(largest(metrics, "rss_bytes"),
            planned["planned_bytes"].get<int64_t>() + planned["host_bytes"].get<int64_t>());
}

TEST_F(Memory, TheProcessStaysWithinBothLimits) {
  SKIP_IF_SANITIZED();
  const Words limits = {"batch.seconds=400", "batch.groups=16", "train.steps=3",
                        "memory.device=40MiB"};
  const int64_t host = plan(limits)["ranks"][0]["host_bytes"].get<int64_t>() + kMiB;
  EXPECT_GT(largest(train(0, "run", limits + Words{fmt::format("memory.host={}B", host)}),
                    "micro_batches"),
            1);
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  EXPECT_LE(usage.ru_maxrss * 1024, 40 * kMiB + host);
}

TEST_F(Memory, AStoreTakesAtMostSixteenBytesAnUtterance) {
  SKIP_IF_SANITIZED();
  constexpr int kStored = 20'000;
  const Json clip = {{"audio_filepath", at("clip 0.wav")}, {"duration", 0.01}, {"text", "a"}};
  write_records("many.jsonl", std::vector(kStored, clip));
  ASSERT_EQ(
      run(0, {"prepare", at("many.jsonl"), "--config", at("small.yaml"), "--out", at("store")})
          .status,
      0);
  const auto resident = [&](int copies) {
    const std::string stores = "data.train=[" + join(Words(copies, at("store")), ",") + "]";
    const Json read =
        Json::parse(run(0, {"bench", "io", at("small.yaml"), stores, "--repeats=3", "--json"}).out);
    EXPECT_EQ(read["utterances"], copies * kStored);
    return read["rss_bytes"].get<int64_t>();
  };
  EXPECT_LE(resident(500) - resident(250), 16 * 250 * kStored);
}

TEST_F(Memory, HostMemoryDoesNotGrow) {
  SKIP_IF_SANITIZED();
  const std::vector<Json> metrics = train(
      0, "run",
      {"train.steps=1500", "batch.seconds=4", "batch.groups=1", "data.valid=" + at("valid.jsonl"),
       "validation.every_steps=50", "checkpoint.every_steps=50"});
  EXPECT_LE(metrics.at(1499)["rss_bytes"].get<double>(),
            1.01 * metrics.at(299)["rss_bytes"].get<double>());
}

}  // namespace
}  // namespace headroom::test
