// Old and new cards, drivers and libraries, and links that fail.

#include "device/host.h"
#include "tests/integration/cuda/simulated.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

class Hardware : public Simulated {
 protected:
  bool loaded(const std::string& code) const {
    return std::ranges::any_of(events(), [&](const Event& event) { return event.name == code; });
  }
};

TEST_F(Hardware, ACardThatTheBuildHasNoCodeForIsRefused) {
  const Finished finished = simulate(0, "card=k80", on_gpu("run"));
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.log, HasSubstr("no code that the simulated K80 on " + host::name()));
  EXPECT_THAT(finished.log, HasSubstr("-DCMAKE_CUDA_ARCHITECTURES=37"));
}

TEST_F(Hardware, CardsThatCannotBeUsedAreRefusedUnlessTheCpuIsAskedFor) {
  // The command gets a PCI bus of its own, with a card on it.
  make_folder(folder / "bus/card");
  folder.write("bus/card/vendor", "0x10de\n");
  folder.write("bus/card/class", "0x030200\n");
  const Words with_card = {"unshare", "--map-root-user",
                           "--mount", "sh",
                           "-c",      R"(mount --bind "$0" /sys/bus/pci/devices && exec env "$@")",
                           at("bus")};
  if (execute(with_card + Words{"true"}).status != 0) GTEST_SKIP() << "it needs mount namespaces";
  const Words training = Words{SIMULATED_PROGRAM} + on_gpu("run", {"train.steps=1"});
  for (const auto& [settings, cause] : {std::pair("driver=11080", "the driver is for CUDA 11"),
                                        {"driver=0", "no NVIDIA driver"},
                                        {"cards=0", "no GPU is visible"}}) {
    const Words variable = {fmt::format("HEADROOM_SIM={}", settings)};
    const Finished refused = execute(with_card + variable + training);
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.log, testing::AllOf(HasSubstr(cause), HasSubstr("device=cpu")));
    EXPECT_EQ(steps_of("run"), 0);
  }
  const Words too_old = with_card + Words{"HEADROOM_SIM=driver=11080"};
  EXPECT_EQ(execute(too_old + training + Words{"device=cpu"}).status, 0);
  EXPECT_EQ(execute(too_old + Words{"CUDA_VISIBLE_DEVICES="} + training).status, 0);
}

TEST_F(Hardware, AHostWithoutCardsUsesItsCpu) {
  if (host::has_nvidia_cards()) GTEST_SKIP() << "this host has cards";
  for (const std::string settings : {"driver=0", "cards=0", "driver=11080"}) {
    const Finished finished = simulate(0, settings, on_gpu(settings, {"train.steps=1"}));
    EXPECT_EQ(finished.status, 0);
    EXPECT_THAT(finished.log, HasSubstr("using the CPU"));
  }
}

TEST_F(Hardware, CardsWithoutBf16TrainInFp32OrFp16) {
  use_model("wav2vec2");
  const Finished refused = simulate(0, "card=t4 any_code=1", on_gpu("t4", {"precision=bf16"}));
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.log, HasSubstr("has no bf16"));
  const Finished mixed = simulate(2, "card@1=t4 any_code=1", on_gpu("t4", {"train.steps=1"}));
  EXPECT_EQ(mixed.status, 0) << mixed.log;
  EXPECT_THAT(mixed.log, HasSubstr("in fp32"));

  // This cuDNN does not know the card.
  const Words in_fp16 = {"precision=fp16", "train.steps=2"};
  const Finished old = simulate(0, "card=v100 any_code=1", on_gpu("v100", in_fp16));
  ASSERT_EQ(old.status, 0) << old.log;
  EXPECT_FALSE(loaded("cuDNN handle"));
  expect_same_training(records("v100/metrics.jsonl"), on_cpu(in_fp16), 5e-2);
}

TEST_F(Hardware, CudnnCanBeLeftOut) {
  use_model("conformer");
  ASSERT_EQ(simulate(0, "", on_gpu("run", {"train.steps=1", "cudnn=false"})).status, 0);
  EXPECT_FALSE(loaded("cuDNN handle"));
}

// The simulator stops a program that runs attention where NVIDIA knows it to be faulty.
TEST_F(Hardware, CudnnsAttentionIsUsedOnlyWhereItIsSound) {
  use_model("wav2vec2");
  for (const auto& [settings, is_used] : {std::pair("cudnn=91000", false),
                                          {"cudnn=91001", false},
                                          {"cudnn=91002", true},
                                          {"card=b200 cudnn=91700", false},
                                          {"card=b200 cudnn=91800", true}}) {
    const Finished finished = simulate(0, settings, on_gpu(settings, {"train.steps=1"}));
    EXPECT_EQ(finished.status, 0) << finished.log;
    EXPECT_EQ(loaded("cuDNN graphs"), is_used) << settings;
  }
}

TEST_F(Hardware, EachPathThatCudnnLeavesToThePlainKernelsIsNamedOnce) {
  const Words shared = {"precision=bf16", "train.steps=2"};
  use_model("wav2vec2");
  const Finished finished = simulate(0, "cudnn_extra=1GiB", on_gpu("gpu", shared));
  ASSERT_EQ(finished.status, 0) << finished.log;
  EXPECT_EQ(finished.mentions("cuDNN's convolution cannot take"), 1) << finished.log;
  EXPECT_EQ(finished.mentions("cuDNN's attention cannot take"), 1);
  EXPECT_GT(finished.log.find("cannot take"), finished.log.find("The run takes"));
  expect_same_training(records("gpu/metrics.jsonl"), on_cpu(shared), 5e-2);
  use_model("conformer");
  EXPECT_EQ(simulate(0, "cudnn_extra=1GiB", on_gpu("lstm", shared)).mentions("cuDNN's LSTM cannot"),
            1);
}

// The simulator stops a program that frees memory behind a collective that can never end.
TEST_F(Hardware, ALinkThatFailsAtTheStartEndsEveryCommand) {
  use_model("conformer");
  for (const Words& command : {on_gpu("run"),
                               {"selftest"},
                               {"bench", "comm"},
                               {"bench", "step", at("small.yaml"), "device=cuda"}}) {
    const Finished finished = simulate(2, "fail@1=ncclAllReduce fail_with=lost", command);
    EXPECT_EQ(finished.status, 76) << finished.log;
    EXPECT_THAT(finished.log, HasSubstr("NCCL failed in a collective"));
  }
}

TEST_F(Hardware, ARankThatHangsEndsSelftestAndBench) {
  for (const Words& command :
       {Words{"selftest"}, {"bench", "comm"}, {"bench", "step", at("small.yaml"), "device=cuda"}}) {
    const Finished finished = simulate(2, "fail@1=ncclAllReduce fail_with=hang",
                                       command + Words{"cluster.timeout_seconds=1"}, 60);
    EXPECT_EQ(finished.status, 76) << finished.log;
    EXPECT_THAT(finished.log, HasSubstr("cluster.timeout_seconds"));
  }
}

}  // namespace
}  // namespace headroom::test
