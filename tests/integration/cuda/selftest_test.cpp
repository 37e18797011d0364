#include <map>
#include <regex>
#include <set>

#include "base/text.h"
#include "tests/integration/cuda/simulated.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

using Selftest = Simulated;

// Why selftest cannot launch a kernel, by a pattern that is in the kernel's name.
const std::map<std::string, std::string> kReasonsForNoLaunch = {};

void expect_passed(const Finished& finished, const Words& precisions) {
  EXPECT_EQ(finished.status, 0) << finished.out << finished.log;
  EXPECT_THAT(finished.out, HasSubstr(" passed, 0 failed"));
  for (const std::string& type : precisions) {
    for (const char* check : {"lstm of width 640", "convolution of width 504"})
      EXPECT_THAT(finished.out, HasSubstr(fmt::format("ok    {} {}, by cuDNN", type, check)));
    if (type == "fp32") continue;
    EXPECT_THAT(finished.out, HasSubstr("ok    " + type + " attention with heads of 64, by cuDNN"));
  }
}

TEST_F(Selftest, PassesAloneAndLaunchesEveryKernel) {
  expect_passed(simulate(0, "", {"selftest"}, 580), {"fp32", "bf16", "fp16"});

  std::set<std::string> idle;
  const std::vector<Event> all = events();
  for (const Event& event : all) {
    if (event.kind == "kernel") idle.insert(event.name);
  }
  const size_t kernels = idle.size();
  ASSERT_GT(kernels, 100);
  // A kernel's code is loaded at its first launch.
  for (const Event& event : all) {
    if (event.kind == "take") idle.erase(event.name);
  }
  fmt::print("{} of {} kernels were launched\n", kernels - idle.size(), kernels);
  std::set<std::string> unexplained;
  std::map<std::string, std::string> unused_reasons = kReasonsForNoLaunch;
  for (const std::string& function : idle) {
    const std::string name = std::regex_replace(function, std::regex("headroom::kernels::"), "");
    const auto reason = std::ranges::find_if(kReasonsForNoLaunch, [&](const auto& entry) {
      return std::regex_search(name, std::regex(entry.first));
    });
    if (reason == kReasonsForNoLaunch.end()) {
      unexplained.insert(name);
    } else {
      unused_reasons.erase(reason->first);
      fmt::print("not launched: {}, because {}\n", name, reason->second);
    }
  }
  EXPECT_THAT(unexplained, IsEmpty()) << "give each a case in src/selftest, or a reason above";
  EXPECT_THAT(unused_reasons, IsEmpty());
}

// Each rank checks every op, so one precision is enough here.
TEST_F(Selftest, PassesOnTwoRanks) {
  const Finished finished = simulate(2, "seed=1", {"selftest", "precision=bf16"}, 580);
  expect_passed(finished, {"bf16"});
  EXPECT_THAT(finished.out, HasSubstr("2 x simulated H100"));
  EXPECT_THAT(finished.out, HasSubstr("ok    collectives"));
}

}  // namespace
}  // namespace headroom::test
