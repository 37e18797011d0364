#pragma once

#include <span>
#include <vector>

namespace headroom::cluster {

// One rank's own work in a step: all the time that it did not spend waiting for the others.
struct RankTiming {
  double seconds = 0;
  double audio_seconds = 0;
};

// Finds ranks that take longer than their peers per second of audio in nearly every step of a long
// period. A slow rank is reported once, and again only if it has recovered in between.
class Stragglers {
 public:
  Stragglers(int ranks, double stretch_seconds);

  struct Finding {
    int rank;
    double slowdown;  // Its time per second of audio, divided by the median rank's.
    int steps;
  };
  std::vector<Finding> after_step(std::span<const RankTiming> timings);

 private:
  struct Tally {
    int steps = 0, slow_steps = 0;
    double slowdowns = 0;
  };

  double stretch_seconds_, seconds_ = 0;
  int steps_ = 0;
  std::vector<Tally> tallies_;
  std::vector<bool> reported_;
};

}  // namespace headroom::cluster
