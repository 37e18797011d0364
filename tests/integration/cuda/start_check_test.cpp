#include "selftest/start_check.h"

#include "device/host.h"
#include "infer/evaluator.h"
#include "tests/integration/cuda/simulated.h"
#include "train/setup/learner.h"

namespace headroom::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

class StartCheck : public Simulated {
 protected:
  int64_t sites_of(const std::string& function, int rank) const {
    return std::ranges::count_if(events(rank), [&](const Event& event) {
      return event.kind == "site" && event.name.starts_with(function + ":");
    });
  }

  void expect_plain_twin(const std::string& model, const std::string& function,
                         const std::string& path) {
    use_model(model);
    const Words shared = {"precision=bf16", "train.steps=2"};
    const Finished finished = simulate(2, "sites=1 wrong@1=" + function, on_gpu("gpu", shared));
    ASSERT_EQ(finished.status, 0) << finished.log;
    expect_same_training(records("gpu/metrics.jsonl"), on_cpu(shared), 5e-2);

    const Json incident = records("gpu/incidents.jsonl").at(0);
    EXPECT_EQ(incident["kind"], "kernel");
    EXPECT_EQ(incident["action"], "replaced");
    EXPECT_EQ(incident["rank"], 1);
    EXPECT_THAT(incident["message"].get<std::string>(), HasSubstr(path + " failed the check"));

    // Rank 0's card is sound, yet it too calls the function from fewer places: only in the check.
    const int64_t sites = sites_of(function, 0);
    EXPECT_EQ(simulate(2, "sites=1", on_gpu("sound", shared)).status, 0);
    EXPECT_LE(sites + 2, sites_of(function, 0));
  }
};

TEST_F(StartCheck, AWrongLstmGivesWayOnAllRanks) {
  expect_plain_twin("conformer", "cudnnRNNBackwardWeights_v8", "cuDNN's LSTM");
}

TEST_F(StartCheck, AWrongConvolutionGivesWayOnAllRanks) {
  expect_plain_twin("wav2vec2", "cudnnConvolutionForward", "cuDNN's convolution");
}

TEST_F(StartCheck, AWrongAttentionGivesWayOnAllRanks) {
  expect_plain_twin("wav2vec2", "cudnnBackendExecute", "cuDNN's attention");
}

TEST_F(StartCheck, AWrongPlainKernelEndsTheJobAndNamesTheCard) {
  use_model("conformer");
  for (const std::string kernel : {"LayerNormBackward", "AdamW", "cublasLtMatmul"}) {
    const Finished finished = simulate(2, "wrong@1=" + kernel, on_gpu(kernel));
    EXPECT_EQ(finished.status, 76) << finished.log;
    EXPECT_THAT(finished.log, HasSubstr("failed the check at the start, on " + host::name() +
                                        ", GPU 1 (simulated H100, UUID 01"));
    EXPECT_EQ(steps_of(kernel), 0);
  }
}

TEST_F(StartCheck, ACrashInCudnnIsNotBlamedOnTheHostAndNoErrorIsForgiven) {
  use_model("conformer");
  const Finished crashed = simulate(0, "fail=cudnnRNNForward fail_with=lost", on_gpu("run"));
  EXPECT_EQ(crashed.status, 76);
  EXPECT_THAT(crashed.log,
              testing::AllOf(HasSubstr("cuDNN's LSTM failed"), HasSubstr("cudnn=false")));
  EXPECT_EQ(simulate(0, "fail=cudaLaunchKernel#5", on_gpu("run")).status, 76);
  EXPECT_EQ(
      simulate(0, "wrong=LayerNorm", {"bench", "step", at("small.yaml"), "device=cuda"}).status,
      76);
}

TEST_F(StartCheck, LeavesOutWhatTheModelLacksAndGuardsDecodingToo) {
  use_model("quartznet");
  const Finished trained = simulate(0, "wrong=LayerNorm", on_gpu("run", {"train.steps=1"}));
  ASSERT_EQ(trained.status, 0) << trained.log;
  EXPECT_THAT(contents_of(at("report-0.tsv")), Not(HasSubstr("cuDNN")));
  for (const Words& command :
       {Words{"eval", at("run"), at("valid.jsonl")}, {"transcribe", at("run"), at("clip 0.wav")}}) {
    EXPECT_EQ(simulate(0, "", command).status, 0);
    EXPECT_EQ(simulate(0, "wrong=BatchNorm", command).status, 76);
  }
}

// cases_for throws for an op that no case has.
TEST(StartCheckCases, CoverEveryShippedRecipe) {
  for (const fs::path& file : fs::directory_iterator(source_folder() / "configs")) {
    if (file.stem() == "finetune") continue;  // It has no model of its own.
    train::Config config = train::Recipe(file, {}).settled();
    config.model.vocabulary = config.assumed_vocabulary();
    const train::TrainingGraph training_graph(config, {DeviceKind::kCuda, DType::kBf16}, true);
    const std::array graphs = {&training_graph.network->graph()};
    Words names;
    for (const selftest::OpCase* op : selftest::cases_for(graphs)) names.emplace_back(op->name);
    EXPECT_THAT(names, Contains("linear")) << file;
    EXPECT_LT(names.size(), selftest::op_cases().size() * 2 / 3) << file;
  }
}

}  // namespace
}  // namespace headroom::test
