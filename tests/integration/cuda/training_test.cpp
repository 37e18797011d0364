#include "tests/integration/cuda/simulated.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

struct Scenario {
  std::string model, precision;
  int seed;  // Of the order of streams, blocks and warps.
  Words overrides;
};

std::ostream& operator<<(std::ostream& out, const Scenario& scenario) {
  return out << scenario.model << " in " << scenario.precision;
}

class TwoGpus : public Simulated, public testing::WithParamInterface<Scenario> {};

void expect_same_validation(const Json& found, const Json& expected, double limit) {
  EXPECT_NEAR(found["loss"].get<double>() / expected["loss"].get<double>(), 1, limit);
  EXPECT_EQ(found["undecoded"], expected["undecoded"]);
}

// Each run saves in the background, stops, resumes, runs out of memory once, and validates.
TEST_P(TwoGpus, TrainAsTheCpuDoes) {
  const Scenario& scenario = GetParam();
  use_model(scenario.model);
  const Words shared = {"precision=" + scenario.precision, "train.steps=5",
                        "data.valid=" + at("valid.jsonl"), "validation.every_steps=0"};
  const Words command = on_gpu(
      "gpu", shared + scenario.overrides + Words{"checkpoint.every_steps=1", "drill.oom=1@4"});
  const Finished stopped =
      simulate(2, fmt::format("seed={}", scenario.seed), command + Words{"train.stop_after=3"});
  ASSERT_EQ(stopped.status, 75) << stopped.log;
  const Finished resumed = simulate(2, fmt::format("seed={}", scenario.seed + 100), command);
  ASSERT_EQ(resumed.status, 0) << resumed.log;
  EXPECT_THAT(resumed.log, HasSubstr("on 2 x simulated H100"));
  EXPECT_THAT(resumed.log, HasSubstr("resuming"));

  const double limit = scenario.precision == "fp32" ? 1e-3 : 5e-2;
  expect_same_training(records("gpu/metrics.jsonl"), on_cpu(shared), limit);
  expect_same_validation(records("gpu/validation.jsonl").back(),
                         records("cpu/validation.jsonl").back(), limit);
  EXPECT_EQ(records("gpu/saves.jsonl").front()["background"], true);

  std::vector<Json> incidents = records("gpu/incidents.jsonl");
  std::erase_if(incidents, [](const Json& incident) {
    return incident["kind"] == "overflow" || incident["kind"] == "unalignable";
  });
  ASSERT_EQ(incidents.size(), 1) << resumed.log;
  EXPECT_EQ(incidents[0]["action"], "retried");
  EXPECT_THAT(incidents[0]["message"].get<std::string>(), HasSubstr("as a drill"));
}

const Words kSharded = {"memory.sharding=on"};
const Words kRecomputed = {"memory.recompute=on"};
const Words kOffloaded = {"memory.sharding=on", "memory.offload=on"};

INSTANTIATE_TEST_SUITE_P(
    EveryFamily, TwoGpus,
    testing::Values(
        Scenario{"conformer", "fp32", 0, kOffloaded + kRecomputed},
        Scenario{"conformer", "bf16", 1, kSharded}, Scenario{"conformer", "fp16", 2, {}},
        Scenario{"quartznet", "fp32", 3, kSharded}, Scenario{"quartznet", "bf16", 4, kOffloaded},
        Scenario{"zipformer", "fp32", 5, kSharded + kRecomputed},
        Scenario{"zipformer", "bf16", 6, kOffloaded},
        Scenario{"causal_zipformer", "fp32", 14, kRecomputed},
        Scenario{"causal_zipformer", "bf16", 15, kSharded},
        Scenario{"causal_conformer", "fp32", 16, kSharded + kRecomputed},
        Scenario{"causal_conformer", "bf16", 17, {}}, Scenario{"cr_ctc", "fp32", 11, kRecomputed},
        Scenario{"wav2vec2", "fp32", 7, {}},
        Scenario{"wav2vec2", "bf16", 8, kSharded + kRecomputed},
        Scenario{"pretraining", "fp32", 9, kOffloaded}, Scenario{"pretraining", "bf16", 10, {}},
        Scenario{"whisper", "fp32", 12, kOffloaded + kRecomputed},
        Scenario{"wide_whisper", "bf16", 13, {}}),
    [](const testing::TestParamInfo<Scenario>& each) {
      return each.param.model + "_" + each.param.precision;
    });

TEST_F(Simulated, AdaptersTrainAndDecodeAsOnTheCpu) {
  use_model("whisper");
  on_cpu({"train.steps=40"});
  fs::rename(at("cpu"), at("pretrained"));
  const Words shared = {"model.init=" + at("pretrained"), "model.lora.rank=4",
                        "model.lora.dropout=0.1", "precision=fp32", "train.steps=3"};
  const Finished finished =
      simulate(2, "seed=14", on_gpu("gpu", shared + Words{"memory.sharding=weights"}));
  ASSERT_EQ(finished.status, 0) << finished.log;
  expect_same_training(records("gpu/metrics.jsonl"), on_cpu(shared));

  const Words eval = {"eval", at("gpu"), at("valid.jsonl"), "decode.beam=2", "precision=fp32"};
  const Finished decoded = simulate(0, "", eval + Words{"--json"});
  ASSERT_EQ(decoded.status, 0) << decoded.log;
  const Json found = Json::parse(decoded.out)["utterances"];
  const Json expected = json_of(eval + Words{"device=cpu"})["utterances"];
  ASSERT_EQ(found.size(), expected.size());
  for (size_t i = 0; i < found.size(); ++i)
    EXPECT_EQ(found[i]["hypothesis"], expected[i]["hypothesis"]);
}

TEST_F(Simulated, TwoGpusLabelWithAGuideAndAlignAsTheCpuDoes) {
  std::vector<Json> clips = records("valid.jsonl");
  clips.resize(3);
  write_records("few.jsonl", clips);
  folder.write("model.arpa", "\\data\\\nngram 1=2\n\\1-grams:\n-1 added\n-1 thank\n\\end\\\n");
  const Words guide = {"decode.beam=3", "decode.lm=" + at("model.arpa"),
                       "decode.hot_words=" + folder.write("hot.txt", "you").string()};
  const Words memorizing = {"data.train=" + at("few.jsonl"), "train.steps=120", "batch.seconds=3",
                            "batch.groups=1", "augment.mask_prob=0"};
  train(0, "hybrid", memorizing + Words{"schedule.learning_rate=0.015"});
  folder.write("small.yaml", kSmallZipformer);
  train(0, "stateless", memorizing + Words{"model.transducer.max_symbols=1"});
  int count = 0;
  for (const Words& command :
       {Words{"label", at("hybrid")} + guide,
        Words{"label", at("hybrid"), "decode.head=ctc"} + guide,
        Words{"label", at("stateless")} + guide, Words{"align", at("hybrid")}}) {
    const std::string gpu = fmt::format("gpu-{}", ++count), cpu = fmt::format("cpu-{}", count);
    const Words shared = command + Words{at("few.jsonl"), "precision=fp32", "--out"};
    const Finished finished = simulate(2, "seed=15", shared + Words{at(gpu)});
    ASSERT_EQ(finished.status, 0) << finished.log;
    ASSERT_EQ(run(0, shared + Words{at(cpu), "device=cpu"}).status, 0);
    const std::vector<Json> found = records(gpu), expected = records(cpu);
    ASSERT_EQ(found.size(), expected.size());
    const char* key = command[0] == "label" ? "confidence" : "score";
    for (size_t i = 0; i < found.size(); ++i) {
      EXPECT_EQ(found[i]["text"], expected[i]["text"]);
      EXPECT_NEAR(found[i][key].get<double>(), expected[i][key].get<double>(), 1e-3);
    }
  }
}

TEST_F(Simulated, TheGpusMakeTheLoadersFeatures) {
  use_model("conformer");
  ASSERT_EQ(run(0, {"prepare", at("train.jsonl"), "--out", at("waveforms")}).status, 0);
  const Words shared = {"data.train=" + at("waveforms"), "precision=fp32", "train.steps=3"};
  const Finished finished =
      simulate(2, "seed=11", on_gpu("gpu", shared + Words{"data.features_on_device=on"}));
  ASSERT_EQ(finished.status, 0) << finished.log;
  EXPECT_THAT(contents_of(at("report-1.tsv")), testing::ContainsRegex("take.*CutFrames"));
  expect_same_training(records("gpu/metrics.jsonl"),
                       on_cpu(shared + Words{"data.features_on_device=off"}));
}

// The vote needs two things from the card: the losses and the gradient's norm.
TEST_F(Simulated, TheHostWaitsForTheCardOnlyToVote) {
  use_model("conformer");
  const auto waits_in = [&](int steps, const std::string& optimizer) {
    const std::string count = std::to_string(steps);
    const Words keys = {"precision=bf16", "train.steps=" + count, "optimizer.kind=" + optimizer};
    EXPECT_EQ(simulate(0, "", on_gpu(optimizer + count, keys)).status, 0);
    return std::ranges::count(events(), "wait", &Event::kind);
  };
  for (const char* optimizer : {"adamw", "novograd", "scaled_adam"})
    EXPECT_EQ(waits_in(4, optimizer) - waits_in(3, optimizer), 2) << optimizer;
}

TEST_F(Simulated, TwoRanksCanShareOneGpuOnlyIfAsked) {
  use_model("conformer");
  const Words shared = {"precision=fp32", "train.steps=2"};
  const Finished refused = simulate(2, "cards=1", on_gpu("gpu", shared));
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.log, HasSubstr("would share a GPU"));
  const Finished finished =
      simulate(2, "cards=1", on_gpu("gpu", shared + Words{"cluster.share_gpu=true"}));
  ASSERT_EQ(finished.status, 0) << finished.log;
  expect_same_training(records("gpu/metrics.jsonl"), on_cpu(shared));
}

// These plant the simulator's faults in the real program, which shows that its checks reach there.
TEST_F(Simulated, TheProgramWithoutItsWaitsAndBarriersIsStopped) {
  use_model("conformer");
  for (const auto& [skipped, message] : {std::pair("cudaStreamWaitEvent", "a missing stream wait"),
                                         {"bar.warp.sync", "a missing barrier"},
                                         {"bar.sync", "a missing barrier"}}) {
    const Finished finished =
        simulate(2, fmt::format("skip={}", skipped), on_gpu(skipped, {"train.steps=1"}));
    EXPECT_EQ(finished.status, 70) << skipped;
    EXPECT_THAT(finished.log, HasSubstr(message)) << skipped;
  }
}

// The smallest transducer that learns the digits well, since the simulator is slow.
// A head and a joint of width 64 are the smallest that flash attention and the fused joint take.
TEST_F(Simulated, LearnsTheSpokenDigitsInBf16OnTwoGpus) {
  SKIP_UNLESS_LONG();
  SKIP_WITHOUT_FIXTURES();
  const fs::path digits = fixtures_folder() / "speech/fsdd";
  const Finished trained = simulate(2, "seed=1",
                                    {"train",
                                     "tiny-tdt",
                                     "data.train=" + (digits / "train.jsonl").string(),
                                     "precision=bf16",
                                     "model.encoder.width=64",
                                     "model.encoder.blocks=2",
                                     "model.encoder.heads=1",
                                     "model.encoder.feed_forward=64",
                                     "model.encoder.subsampling_channels=8",
                                     "model.transducer.predictor_width=32",
                                     "model.transducer.joint_width=64",
                                     "augment.time_masks=0",
                                     "augment.frequency_masks=0",
                                     "batch.seconds=10",
                                     "train.steps=900",
                                     "schedule.warmup_steps=50",
                                     "schedule.learning_rate=8e-3",
                                     "kernel_tuning=false",
                                     "--out",
                                     at("digits")},
                                    1100);
  ASSERT_EQ(trained.status, 0) << trained.log;
  EXPECT_THAT(trained.log, HasSubstr("in bf16 on 2 x simulated H100"));
  const Finished scored =
      simulate(0, "", {"eval", at("digits"), digits / "test.jsonl", "device=cuda", "--json"}, 90);
  ASSERT_EQ(scored.status, 0) << scored.log;
  fmt::print("{}", scored.out);
  EXPECT_LE(Json::parse(scored.out)["wer"].get<double>(), 0.03);
}

}  // namespace
}  // namespace headroom::test
