#include "base/text.h"
#include "base/units.h"
#include "tests/integration/cuda/simulated.h"

namespace headroom::test {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

class GpuMemory : public Simulated {
 protected:
  // What the libraries took after the plan was made. Each later measurement is that of a step.
  std::vector<Event> taken_late(int steps, int rank = 0) const {
    std::vector<Event> all = events(rank);
    auto planned = all.end();
    for (int measurements = 0; measurements <= steps && planned != all.begin();)
      measurements += (--planned)->kind == "measure" ? 1 : 0;
    all.erase(all.begin(), planned);
    std::erase_if(all, [](const Event& e) { return e.kind != "take" || e.name == "cudaMalloc"; });
    return all;
  }

  int64_t peak_bytes() const {
    int64_t peak = 0;
    for (const Event& event : events()) peak = event.kind == "peak" ? event.number : peak;
    return peak;
  }
};

Words names_of(const std::vector<Event>& events) {
  Words names(events.size());
  std::ranges::transform(events, names.begin(), &Event::name);
  return names;
}

// Its two cuDNN handles and their code are more than the margin's estimate.
TEST_F(GpuMemory, TheMarginCoversWhatTheLibrariesReallyTake) {
  use_model("wav2vec2");
  const Finished finished = simulate(0, "", on_gpu("run", {"train.steps=4"}));
  ASSERT_EQ(finished.status, 0) << finished.log;
  const Json rank = Json::parse(contents_of(at("run/ranks.json")))["ranks"][0];
  EXPECT_GT(rank["driver_bytes"], (566 + 256) * kMiB);
  EXPECT_LE(rank["driver_bytes"], peak_bytes());
  EXPECT_LE(peak_bytes(),
            rank["margin_bytes"].get<int64_t>() + rank["planned_bytes"].get<int64_t>());
  EXPECT_EQ(records("run/metrics.jsonl").back()["driver_bytes"], rank["driver_bytes"]);
  EXPECT_THAT(contents_of(std::string(trim(run(0, {"report", at("run")}).out))),
              HasSubstr("as the driver measures it"));
}

TEST_F(GpuMemory, StepsLoadNoMoreThanAFewOfCublasKernels) {
  for (const char* model : {"conformer", "zipformer"}) {
    use_model(model);
    const Finished finished = simulate(0, "", on_gpu(model, {"train.steps=2"}));
    ASSERT_EQ(finished.status, 0) << finished.log;
    const Words late = names_of(taken_late(2));
    EXPECT_THAT(late, Each(StartsWith("cuBLASLt "))) << model;
    const int64_t all = std::ranges::count_if(events(), [](const Event& event) {
      return event.kind == "take" && event.name.starts_with("cuBLASLt ");
    });
    fmt::print("{}: {} of {} product kernels were loaded late\n", model, late.size(), all);
    EXPECT_LT(std::ssize(late), all / 4) << model;
  }
}

// The tallies of this model's statistics are a message of a size that no warm-up has.
TEST_F(GpuMemory, NcclTakesAllOfItsOwnBeforeThePlan) {
  use_model("conformer");
  const Words overrides = {"train.steps=1", "model.encoder.width=48"};
  ASSERT_EQ(simulate(2, "", on_gpu("run", overrides)).status, 0);
  EXPECT_THAT(names_of(taken_late(1, 1)), Each(Not(StartsWith("NCCL"))));

  setenv("NCCL_RUNTIME_CONNECT", "1", 1);
  ASSERT_EQ(simulate(2, "", on_gpu("lazy", overrides)).status, 0);
  unsetenv("NCCL_RUNTIME_CONNECT");
  EXPECT_THAT(names_of(taken_late(1, 1)), testing::Contains(StartsWith("NCCL")));
}

TEST_F(GpuMemory, ACardThatIsTooFullIsRefusedBeforeStepOne) {
  use_model("conformer");
  const Finished refused =
      simulate(0, "memory=2GiB taken=1200MiB", on_gpu("run", {"train.steps=1"}));
  EXPECT_EQ(refused.status, 2) << refused.log;
  EXPECT_THAT(refused.log, HasSubstr("nothing fits"));
  const Finished finished =
      simulate(0, "memory=2GiB taken=900MiB", on_gpu("run", {"train.steps=1"}));
  EXPECT_EQ(finished.status, 0) << finished.log;
  EXPECT_THAT(records("run/incidents.jsonl"), IsEmpty());
}

TEST_F(GpuMemory, ALibrarysErrorOnAFullCardIsShownAndCostsNoAudio) {
  use_model("conformer");
  const Words overrides = {"train.steps=1", "memory.on_oom=skip"};
  ASSERT_EQ(simulate(0, "sites=1", on_gpu("clean", overrides)).status, 0);
  Event last_product;
  for (const Event& event : events())
    last_product = event.name.starts_with("cublasLtMatmul:") ? event : last_product;
  const std::string full_card =
      fmt::format("memory=4GiB taken={}B taken_from_call={} fail={}",
                  4 * kGiB - peak_bytes() - 64 * kMiB, last_product.number, last_product.name);

  const Finished retried = simulate(0, full_card, on_gpu("retried", overrides));
  ASSERT_EQ(retried.status, 0) << retried.log;
  expect_same_training(records("retried/metrics.jsonl"), records("clean/metrics.jsonl"), 5e-2);
  const Json incident = records("retried/incidents.jsonl").at(0);
  EXPECT_EQ(incident["action"], "retried");
  EXPECT_THAT(incident["message"].get<std::string>(), HasSubstr("an internal error"));

  const Finished roomy = simulate(0, "fail=" + last_product.name, on_gpu("roomy", overrides));
  EXPECT_EQ(roomy.status, 76);
  EXPECT_THAT(roomy.log, HasSubstr("an internal error"));
}

}  // namespace
}  // namespace headroom::test
