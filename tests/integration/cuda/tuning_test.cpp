#include "io/files.h"
#include "tests/integration/cuda/simulated.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class KernelTuning : public Simulated {
 protected:
  void SetUp() override {
    Simulated::SetUp();
    use_model("conformer");
  }

  Finished tune(const std::string& settings, const std::string& run,
                const Words& overrides = {}) const {
    Finished finished =
        simulate(0, settings, on_gpu(run, shared + Words{"kernel_tuning=true"} + overrides));
    EXPECT_EQ(finished.status, 0) << finished.log;
    return finished;
  }

  const Words shared = {"precision=fp32", "train.steps=2", "batch.seconds=3"};
};

TEST_F(KernelTuning, ASlowOverrideGivesWayAndTheChoiceIsCached) {
  const std::string verdict = "plain kernels are faster than: gated convolution\n";
  const Finished first = tune("slow=gated_convolution", "first");
  EXPECT_THAT(first.log, testing::AllOf(HasSubstr("timed the kernels"), HasSubstr(verdict)));
  expect_same_training(records("first/metrics.jsonl"), on_cpu(shared));

  const Finished second = tune("", "second");
  EXPECT_THAT(second.log, testing::AllOf(HasSubstr("took the choice"), HasSubstr(verdict)));
  expect_same_training(records("second/metrics.jsonl"), records("first/metrics.jsonl"), 0);

  for (const fs::path& file : fs::directory_iterator(at("cache/headroom/tuning")))
    write_file(file, "{");
  EXPECT_THAT(tune("", "third").log,
              testing::AllOf(HasSubstr("timed again"), HasSubstr("no plain kernel is faster")));
}

TEST_F(KernelTuning, TheFasterOfTheLibrarysCandidatesIsKept) {
  const auto choices_with = [&](const std::string& slow) {
    tune("slow=cublasLtMatmul." + slow, slow);
    const std::string choices = contents_of(*fs::directory_iterator(at("cache/headroom/tuning")));
    fs::remove_all(at("cache"));
    return Json::parse(choices)["choices"]["products"];
  };
  const Json second = choices_with("first"), first = choices_with("second");
  ASSERT_EQ(first.size(), second.size());
  ASSERT_GT(first.size(), 5);
  EXPECT_NE(first, second);
}

TEST_F(KernelTuning, OneKeyTurnsItOff) {
  EXPECT_THAT(tune("slow=gated_convolution", "run", {"kernel_tuning=false"}).log,
              Not(HasSubstr("faster than")));
  EXPECT_FALSE(fs::exists(at("cache")));
}

TEST_F(KernelTuning, Tf32ChangesTheLossesOnlyALittleAndOnlyIfAsked) {
  tune("", "plain", {"kernel_tuning=false"});
  tune("", "tf32", {"kernel_tuning=false", "tf32=true"});
  const std::vector<Json> plain = records("plain/metrics.jsonl"),
                          tf32 = records("tf32/metrics.jsonl");
  expect_same_training(plain, on_cpu(shared), 1e-5);
  expect_same_training(tf32, plain, 5e-3);
  EXPECT_NE(tf32[0]["loss"], plain[0]["loss"]);
}

}  // namespace
}  // namespace headroom::test
