#pragma once

#include "plan/memory_plan.h"
#include "plan/profile.h"
#include "train/setup/checks/preflight.h"
#include "train/setup/fine_tuning.h"
#include "train/setup/learner.h"
#include "train/setup/preview.h"

namespace headroom::cli {

// A run's memory plan, made in advance and usually not on the machine that will train.
struct Forecast {
  // On a CPU, `cpu_limit` is the default for memory.device. Without a `card`, the run's GPUs are
  // assumed to have the memory of this machine's, and the speeds of an H100.
  Forecast(train::Config config, int ranks, int64_t cpu_limit, const Card* card,
           bool is_resumed = false);

  // The model's size and the hardware.
  std::string headline() const;
  // The settings that were chosen, the table, the strategy, the run's length and the warnings.
  std::string text() const;
  // The memory profiles of the plan's largest batches.
  std::map<int64_t, plan::Profile> profiles() const;

  graph::Platform platform;
  std::vector<plan::RankLimits> limits;
  train::Preview preview;
  std::unique_ptr<train::TrainingGraph> training_graph;
  int64_t parameters;
  // It also holds the warnings and any refusal from the run's preflight checks.
  plan::MemoryPlan plan;
  std::vector<train::Choice> chosen;
  std::vector<int64_t> too_long;  // See train::DataFindings.
  std::string length, note;
  int64_t steps = 0;  // 0 where it is not known.
  // An estimate for the slowest rank. It is 0 unless a card was named, and the run fits.
  double step_seconds = 0;
  std::string duration;
};

// The help of the flag --card.
std::string card_help();

inline constexpr int kMostRanks = 100'000;

}  // namespace headroom::cli
