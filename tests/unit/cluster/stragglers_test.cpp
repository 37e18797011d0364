#include "cluster/stragglers.h"

#include <functional>

#include "tests/support/files.h"

namespace headroom::cluster {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// The ranks that are reported in 200 steps of about a second.
std::vector<int> reported(int ranks, const std::function<RankTiming(int rank, int step)>& pace_of) {
  Stragglers stragglers(ranks, 30);
  std::vector<int> found;
  for (int step = 0; step < 200; ++step) {
    std::vector<RankTiming> timings(ranks);
    for (int rank = 0; rank < ranks; ++rank) timings[rank] = pace_of(rank, step);
    for (const Stragglers::Finding& finding : stragglers.after_step(timings))
      found.push_back(finding.rank);
  }
  return found;
}

TEST(Stragglers, ASlowRankIsReportedOnce) {
  for (const int ranks : {2, 8}) {
    EXPECT_THAT(reported(ranks,
                         [](int rank, int) {
                           return RankTiming{rank == 1 ? 1.5 : 1, 600};
                         }),
                ElementsAre(1));
  }
}

TEST(Stragglers, OneThatRecoversAndRelapsesIsReportedAgain) {
  EXPECT_THAT(reported(4,
                       [](int rank, int step) {
                         return RankTiming{rank == 3 && step / 70 != 1 ? 2.0 : 1, 600};
                       }),
              ElementsAre(3, 3));
}

TEST(Stragglers, HiccupsMoreWorkAndNoWorkAreNotSlowness) {
  EXPECT_THAT(reported(4,
                       [](int rank, int step) {
                         return RankTiming{rank == 0 && step % 3 == 0 ? 9.0 : 1, 600};
                       }),
              IsEmpty());
  EXPECT_THAT(reported(4,
                       [](int rank, int) {
                         return rank == 0 ? RankTiming{2, 1200} : RankTiming{1, 600};
                       }),
              IsEmpty());
  EXPECT_THAT(reported(4,
                       [](int rank, int) {
                         return rank < 2 ? RankTiming{0.01, 0} : RankTiming{1, 600};
                       }),
              IsEmpty());
}

}  // namespace
}  // namespace headroom::cluster
