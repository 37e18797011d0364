#pragma once

#include "kernels/launch/target.h"

namespace headroom::kernels {

// The equivalent of Launcher::elements for a zip. `from(first)` must return the zip whose rows
// start at element `first`.
template <class From>
void in_runs(const Launcher& launch, int64_t count, From from) {
  constexpr int64_t kRun = 1024;
  launch.rows(ceil_div(count, kRun), kRun, [=] HEADROOM_DEVICE(const Team& team, int run) {
    team.for_each(smaller(count - run * kRun, int64_t{kRun}), from(run * kRun));
  });
}

}  // namespace headroom::kernels
