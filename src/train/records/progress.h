#pragma once

#include "base/progress_bar.h"
#include "base/stopwatch.h"
#include "train/step/step.h"

namespace headroom::train {

// The line that shows a run's progress and when it will end. It is updated often on a terminal, and
// seldom in a log.
class ProgressLine {
 public:
  ProgressLine(int64_t first_step, int64_t last_step)
      : first_step_(first_step), last_step_(last_step) {}

  void update(int64_t step, double epoch, const StepResult& result);

 private:
  int64_t first_step_, last_step_;
  ProgressBar bar_;
  Stopwatch since_start_, since_line_;
  double loss_sum_ = 0, audio_seconds_ = 0;  // Since the last line.
  int updates_ = 0;
};

}  // namespace headroom::train
