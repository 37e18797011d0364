#include "comm/gpu_seats.h"

#include "base/outcome.h"
#include "tests/support/files.h"

namespace headroom::comm {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(GpuSeats, SharingNeedsPermission) {
  const std::vector<GpuSeat> seats = {
      {"a", "gpu-0", "", 2}, {"a", "gpu-1", "", 2}, {"a", "gpu-0", "", 2}};
  EXPECT_EQ(count_sharers(seats, 1, false), 1);
  EXPECT_EQ(count_sharers(seats, 2, true), 2);
  EXPECT_THAT(test::refusal_of([&] { count_sharers(seats, 0, false); }),
              AllOf(HasSubstr("ranks 0 and 2"), HasSubstr("cluster.share_gpu")));
}

TEST(GpuSeats, AHostThatHasLostACardIsBlamed) {
  const auto blames = [](const std::string& mask, int on_other_host) {
    try {
      count_sharers(
          {{"a", "gpu-0", mask, 1}, {"a", "gpu-0", mask, 1}, {"b", "gpu-1", "", on_other_host}}, 0,
          false);
    } catch (const Error& error) {
      return dynamic_cast<const HostError*>(&error) != nullptr;
    }
    return false;
  };
  EXPECT_TRUE(blames("0,1", 1));
  EXPECT_TRUE(blames("", 2));
  EXPECT_FALSE(blames("0", 1));
}

TEST(GpuSeats, CardsHiddenFromEachOtherAreNamed) {
  EXPECT_EQ(hidden_gpus_warning(
                {{"a", "gpu-0", "0,1", 2}, {"a", "gpu-1", "0,1", 2}, {"b", "gpu-2", "3", 1}}),
            "");
  EXPECT_EQ(hidden_gpus_warning({{"a", "", "", 0}, {"a", "", "", 0}}), "");
  // By the variable, and by cgroups.
  for (const char* second_mask : {"1", "0"}) {
    EXPECT_THAT(hidden_gpus_warning({{"a", "gpu-0", "0", 1}, {"a", "gpu-1", second_mask, 1}}),
                AllOf(HasSubstr("--gpus-per-task"), HasSubstr("--gpus-per-node")));
  }
}

}  // namespace
}  // namespace headroom::comm
