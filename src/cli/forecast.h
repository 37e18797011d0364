#pragma once

#include "plan/memory_plan.h"
#include "plan/profile.h"
#include "train/setup/fine_tuning.h"
#include "train/setup/learner.h"
#include "train/setup/preflight.h"
#include "train/setup/preview.h"

namespace headroom::cli {

// A run's memory plan, made on a machine that is seldom the one that trains.
struct Forecast {
  // `cpu_limit` stands in for memory.device on a CPU. A GPU that is here stands in for those to
  // come.
  Forecast(train::Config config, int ranks, int64_t cpu_limit, bool is_resumed = false);

  // The model's size and the hardware.
  std::string headline() const;
  // The settings that were chosen, the table, the strategy, the run's length and the warnings.
  std::string text() const;
  // Of the plan's largest batches.
  std::map<int64_t, plan::Profile> profiles() const;

  graph::Platform platform;
  std::vector<plan::RankLimits> limits;
  train::Preview preview;
  std::unique_ptr<train::TrainingGraph> training_graph;
  int64_t parameters;
  plan::MemoryPlan plan;  // With the warnings and the refusal of the run's other checks.
  std::vector<train::Choice> chosen;
  std::string length, note;
  int64_t steps = 0;  // 0 where it is not known.
};

inline constexpr int kMostRanks = 100'000;

}  // namespace headroom::cli
