#include "comm/stall_diagnosis.h"

#include "tests/support/files.h"

namespace headroom::comm {
namespace {

using testing::HasSubstr;

constexpr StallDiagnosis::Timing kTiming{.timeout = 30, .interval = 1};

// Ranks that all wait in one collective, until a test says otherwise.
struct Stall {
  explicit Stall(int ranks) : statuses(ranks), reports(ranks, true), advances(ranks, false) {
    for (int rank = 0; rank < ranks; ++rank) {
      statuses[rank] = {
          .host = fmt::format("host{}", rank),
          .heartbeat = {
              .step = 7, .phase = heartbeat::Phase::kReducing, .collectives = 50, .waiting = true}};
    }
  }

  // The verdicts of the first round that has any.
  std::vector<Verdict> play(int most_seconds) {
    const int ranks = static_cast<int>(statuses.size());
    std::vector<StallDiagnosis> diagnoses;
    diagnoses.reserve(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      diagnoses.emplace_back(rank, ranks, kTiming, [this](int other) {
        ++reads;
        return std::optional(statuses[other]);
      });
    }
    std::vector<Verdict> verdicts;
    for (now = 2; now <= most_seconds && verdicts.empty(); ++now) {
      for (int rank = 0; rank < ranks; ++rank) {
        if (!reports[rank]) continue;
        ++statuses[rank].serial;
        statuses[rank].idle_seconds = advances[rank] ? 0 : now;
        if (const auto verdict = diagnoses[rank].examine(statuses[rank], now))
          verdicts.push_back(*verdict);
      }
    }
    return verdicts;
  }

  std::vector<Status> statuses;
  std::vector<bool> reports, advances;
  int now = 0;
  int64_t reads = 0;
};

Verdict only_verdict(Stall& stall) {
  const std::vector<Verdict> verdicts = stall.play(100);
  EXPECT_EQ(verdicts.size(), 1);
  EXPECT_NEAR(stall.now, kTiming.timeout, 2);
  return verdicts.at(0);
}

TEST(StallDiagnosis, NamesASilentRankWhicheverItIs) {
  for (int silent = 0; silent < 4; ++silent) {
    Stall stall(4);
    stall.reports[silent] = false;
    const Verdict verdict = only_verdict(stall);
    EXPECT_EQ(verdict.rank, silent);
    EXPECT_EQ(verdict.host, fmt::format("host{}", silent));
    EXPECT_EQ(verdict.step, 7);
  }
}

TEST(StallDiagnosis, NamesARankThatIsStuckInItsOwnWork) {
  Stall stall(4);
  stall.statuses[2].heartbeat = {.step = 7, .phase = heartbeat::Phase::kLoading, .collectives = 48};
  EXPECT_THAT(
      only_verdict(stall).message,
      HasSubstr("rank 2 (host2) has made no progress for 30 s, at step 7, in loading data"));
}

TEST(StallDiagnosis, NamesTheRankThatIsBehindWhenAllWait) {
  Stall stall(4);
  stall.statuses[3].heartbeat.collectives = 49;
  EXPECT_EQ(only_verdict(stall).rank, 3);
}

TEST(StallDiagnosis, BlamesALinkWhenAllWaitInOneCollective) {
  Stall stall(4);
  EXPECT_THAT(only_verdict(stall).message,
              testing::AllOf(HasSubstr("link"), HasSubstr("NCCL_P2P_DISABLE")));
}

TEST(StallDiagnosis, LetsASlowRankTakeItsTime) {
  Stall stall(4);
  stall.statuses[1].heartbeat.waiting = false;
  stall.advances[1] = true;
  EXPECT_THAT(stall.play(1000), testing::IsEmpty());
}

TEST(StallDiagnosis, SparesTheFileSystemWhenTheFirstNodeOfManyDies) {
  Stall stall(1024);
  std::fill_n(stall.reports.begin(), 8, false);
  const Verdict verdict = only_verdict(stall);
  EXPECT_LT(verdict.rank, 8);
  EXPECT_THAT(verdict.message, HasSubstr("like 7 more"));
  EXPECT_LT(stall.reads / stall.now, 12 * 1024);
}

TEST(StallDiagnosis, OnlyOneRankReadsAllTheFilesOfASilentHalf) {
  constexpr int kRanks = 256, kRounds = 20;
  int64_t reads = 0;
  int round = 0;
  const auto read = [&](int rank) {
    ++reads;
    return std::optional(
        Status{.serial = rank < kRanks / 2 ? 0 : round, .heartbeat = {.waiting = true}});
  };
  std::vector<StallDiagnosis> live;
  live.reserve(kRanks / 2);
  for (int rank = kRanks / 2; rank < kRanks; ++rank)
    live.emplace_back(rank, kRanks, StallDiagnosis::Timing{300, 1}, read);
  for (round = 1; round <= kRounds; ++round) {
    reads = 0;
    for (StallDiagnosis& diagnosis : live) diagnosis.examine({}, round);
  }
  EXPECT_LE(reads, 3 * kRanks);
}

}  // namespace
}  // namespace headroom::comm
