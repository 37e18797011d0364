#pragma once

#include <cstdint>
#include <vector>

#include "bench/scaling.h"

namespace headroom::bench {

struct ProjectedPoint {
  int ranks;
  double audio_seconds_per_second, efficiency, step_seconds;
  train::StepTimes times;
  optim::StatePlacement placement;
  double imbalance;                // The costliest rank's frames over the mean.
  double assignment_milliseconds;  // Measured: cutting a step into groups, and assigning them.
  double drawing_milliseconds;     // Measured: drawing its utterances.
};

// Projects weak scaling up to `most_ranks`. It uses the real code that plans each size of job,
// samples and augments utterances and assigns them to ranks. The time to compute is that of the
// nearest measured job or, without one, the planner's estimate for the card. The communication is
// always plan::exposed_seconds. Without data, the durations are like LibriSpeech's. Sizes that do
// not fit are left out.
std::vector<ProjectedPoint> project(const Scaling& measured, train::Config config, int most_ranks);

}  // namespace headroom::bench
