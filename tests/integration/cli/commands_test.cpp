#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;
using testing::SizeIs;

class Commands : public Program {};

TEST_F(Commands, SelftestPassesOnTwoRanks) {
  const Finished finished = run(2, {"selftest", "device=cpu", "precision=fp32"});
  EXPECT_EQ(finished.status, 0) << finished.out;
  EXPECT_THAT(finished.out, testing::ContainsRegex("ok +collectives"));
}

TEST_F(Commands, BenchmarksGiveTheirFigures) {
  const Json step = Json::parse(
      run(2, {"bench", "step", at("small.yaml"), "batch.seconds=30", "--repeats=1", "--json"}).out);
  EXPECT_GT(step["audio_seconds_per_second"], 0);
  EXPECT_GT(step["peak_bytes"], 0);
  const Json loss = Json::parse(
      run(0, {"bench", "loss", "--kind", "rnnt", "--batch=2", "--frames=100", "--tokens=49",
              "--hidden=8", "--vocab=2000", "device=cpu", "--repeats=1", "--json"})
          .out);
  EXPECT_GT(loss["milliseconds"], 0);
  EXPECT_LT(loss["peak_bytes"], 2 * 100 * 50 * 2000 * 4 / 4);
}

TEST_F(Commands, AProfileCountsEachOpsProductsAndBytes) {
  const Words command = {"bench",     "step",        at("small.yaml"), "batch.seconds=15",
                         "--profile", "--repeats=1", "--json"};
  const Json profile = Json::parse(
      run(0, command + Words{"memory.recompute=on", "skip_passes=[fuse_gated_convolution]"})
          .out)["profile"];
  std::map<std::string, Json> ops;
  for (const Json& op : profile["ops"]) ops[op["op"]] = op;
  // For each of some 375 frames, in two blocks: 48 floats in and 24 out.
  const double frames = ops.at("glu")["bytes"].get<double>() / (2 * 72 * 4);
  EXPECT_NEAR(frames, 375, 26);
  EXPECT_EQ(ops.at("glu")["calls"], 2);
  EXPECT_EQ(ops.at("glu")["flops"], 0);
  // A linear layer's backward pass has two products, but the positions get no gradient.
  const double of_positions = 2 * (2 * frames - 1) * 2 * 24 * 24;
  EXPECT_EQ(ops.at("linear, backward")["flops"],
            2 * ops.at("linear")["flops"].get<double>() - of_positions);
  EXPECT_EQ(ops.at("attention, again")["flops"], ops.at("attention")["flops"]);
  EXPECT_GT(ops.at("update")["floor_milliseconds"], 0);
  EXPECT_THAT(profile["product_share"].get<double>(),
              testing::AllOf(testing::Gt(0), testing::Lt(1)));
  EXPECT_EQ(run(2, command).status, 2);
}

TEST_F(Commands, BenchCommGivesTheBusBandwidthBySize) {
  const Finished finished =
      run(2, {"bench", "comm", "device=cpu", "--largest=1", "--repeats=1", "--json"});
  const Json results = Json::parse(finished.out)["results"];
  ASSERT_THAT(results, SizeIs(3 * 6));
  for (const Json& row : results) {
    const double passes = row["collective"] == "all_reduce" ? 1 : 0.5;
    const double bytes =
        row["bus_bytes_per_second"].get<double>() * row["milliseconds"].get<double>() / 1000;
    EXPECT_NEAR(bytes, passes * row["bytes"].get<double>(), 1e-3);
  }
  EXPECT_THAT(finished.log, HasSubstr("bus GB/s"));
  EXPECT_EQ(run(0, {"bench", "comm"}).status, 2);
}

TEST_F(Commands, BenchScalingSplitsTheTimeAndLabelsItsProjection) {
  EXPECT_EQ(run(0, {"bench", "scaling", at("small.yaml"), "--mode=fast"}).status, 2);
  const Json measured =
      Json::parse(run(3, {"bench", "scaling", at("small.yaml"), "data.train=" + at("train.jsonl"),
                          "--repeats=2", "--rounds=1", "--project=16", "--json"})
                      .out);
  for (const char* kind : {"weak", "strong"}) {
    ASSERT_THAT(measured[kind], SizeIs(3));
    for (const Json& row : measured[kind]) {
      const double step = row["step_seconds"];
      const double ranks = kind == std::string("weak") ? row["ranks"].get<int>() : 1;
      EXPECT_NEAR(row["audio_seconds_per_second"].get<double>() * step / ranks, 16, 2);
      EXPECT_GT(row["compute_seconds"], 0);
      EXPECT_FALSE(row.contains("projected"));
    }
  }
  EXPECT_THAT(measured["projection"]["label"], HasSubstr("PROJECTION"));
  EXPECT_EQ(measured["projection"]["weak"].back()["ranks"], 16);
}

TEST_F(Commands, BenchScalingBeginsWithTheFewestRanksThatFit) {
  const Finished finished =
      run(4, {"bench", "scaling", at("small.yaml"), "model.encoder.width=96",
              "model.encoder.feed_forward=384", "model.encoder.blocks=24", "memory.device=36MiB",
              "batch.seconds=1", "batch.groups=1", "memory.assumed_seconds=1", "--mode=weak",
              "--repeats=1", "--rounds=1", "--project=8", "--json"});
  ASSERT_EQ(finished.status, 0) << finished.log;
  EXPECT_THAT(finished.log, HasSubstr("leaving out 1 ranks"));
  const Json result = Json::parse(finished.out);
  for (const Json& rows : {result["weak"], result["projection"]["weak"]}) {
    EXPECT_EQ(rows[0]["ranks"], 2);
    EXPECT_EQ(rows[0]["sharded"], "weights in groups of 2, offloaded");
    EXPECT_EQ(rows[1]["sharded"], "weights in groups of 4");
  }
  EXPECT_DOUBLE_EQ(result["weak"][0]["efficiency"], 1);
  // The projection's efficiency is against the smallest job that does not offload.
  EXPECT_DOUBLE_EQ(result["projection"]["weak"][1]["efficiency"], 1);
}

TEST_F(Commands, TheProjectionForACardFollowsTheLinksAndTheAugmentation) {
  const auto largest = [&](const Words& more) {
    const Finished finished =
        run(0, Words{"bench", "scaling", "fastconformer-large-tdt", "batch.seconds=60",
                     "--card=h100", "--project=32", "--json"} +
                   more);
    EXPECT_EQ(finished.status, 0) << finished.log;
    const Json result = Json::parse(finished.out);
    EXPECT_FALSE(result.contains("weak"));
    EXPECT_THAT(result["projection"]["label"], HasSubstr("an estimate of a step on the h100"));
    return result["projection"]["weak"].back();
  };
  const Json usual = largest({});
  EXPECT_EQ(usual["sharded"], "optimizer in groups of 8");
  const std::string links =
      "--links=" +
      folder.write("links.json", R"({"node_ranks": 4, "network_bandwidth": 2})").string();
  const Json slow = largest({links});
  EXPECT_EQ(slow["sharded"], "optimizer in groups of 4");
  EXPECT_LT(slow["efficiency"], usual["efficiency"].get<double>() / 2);
  EXPECT_GT(largest({links, "cluster.gradient_precision=bf16"})["efficiency"],
            slow["efficiency"].get<double>() * 1.5);
  EXPECT_GT(largest({"augment.time_stretch.prob=0.05", "augment.time_stretch.min_speed_rate=0.1",
                     "augment.time_stretch.max_speed_rate=0.2"})["imbalance"],
            usual["imbalance"].get<double>() + 0.1);
}

TEST_F(Commands, AThousandRanksGetEqualWork) {
  const Json largest =
      Json::parse(run(0, {"bench", "scaling", at("small.yaml"), "batch.seconds=600",
                          "batch.groups=0", "--repeats=1", "--rounds=1", "--json"})
                      .out)["projection"]["weak"]
          .back();
  EXPECT_EQ(largest["ranks"], 1024);
  EXPECT_GT(largest["imbalance"], 1);
  EXPECT_LT(largest["imbalance"], 1.05);
}

TEST_F(Commands, EachHasHelpWithAnExample) {
  for (const std::string command :
       {"prepare", "stats", "plan", "train", "submit", "report", "eval", "transcribe", "export",
        "average", "replay", "bench", "selftest", "keys", "where"}) {
    const Finished finished = run(0, {command, "--help"});
    EXPECT_EQ(finished.status, 0);
    EXPECT_THAT(finished.out, HasSubstr("Usage: headroom " + command));
    EXPECT_THAT(finished.out, testing::ContainsRegex("\n  (mpirun -n . )?headroom " + command));
  }
  EXPECT_EQ(run(0, {"help", "bench", "io"}).out, run(0, {"bench", "io", "--help"}).out);
}

TEST_F(Commands, VersionNamesTheLibraries) {
  const std::string gpu = HEADROOM_HAS_CUDA ? "[1-9][0-9]*\\.[0-9]+.*" : "not in this build";
  EXPECT_THAT(run(0, {"--version"}).out, testing::MatchesRegex(fmt::format(
                                             "headroom [0-9.]+\nMPI +.*[0-9]\\.[0-9].*\nCUDA +{0}\n"
                                             "NCCL +{0}\ncuDNN +{0}\nHDF5 +[1-9][0-9.]+\n",
                                             gpu)));
}

TEST_F(Commands, AConfigIsAFileOrElseAShippedName) {
  const auto plan = [&](const std::string& config) {
    return execute({"env", "-C", folder.path(), PROGRAM, "plan", config, "memory.device=1GiB"});
  };
  make_folder(folder / "tiny-ctc");
  const Finished by_name = plan("tiny-ctc");
  EXPECT_EQ(by_name.status, 0) << by_name.log;
  EXPECT_EQ(by_name.out, plan(source_folder() / "configs/tiny-ctc.yaml").out);
  fs::copy(folder / "small.yaml", folder / "tiny-tdt");
  EXPECT_EQ(plan("tiny-tdt").out, plan("small.yaml").out);
  EXPECT_THAT(plan("tiny-rnt").log, HasSubstr("Did you mean tiny-rnnt?"));
  EXPECT_THAT(plan("tiny-rnnt.yaml").log, HasSubstr("write just tiny-rnnt"));
}

TEST_F(Commands, ThePageOfKeysIsCurrent) {
  EXPECT_EQ(run(0, {"keys"}).out, contents_of(source_folder() / "docs/keys.md"))
      << "bring it up to date: build/headroom keys > docs/keys.md";
}

}  // namespace
}  // namespace headroom::test
