#include "train/records/progress.h"

#include <algorithm>

#include "base/log.h"

namespace headroom::train {

void ProgressLine::update(int64_t step, double epoch, const StepResult& result) {
  loss_sum_ += result.loss;
  updates_ += result.updated ? 1 : 0;
  audio_seconds_ += result.audio_seconds;
  const double elapsed = since_start_.seconds();
  const double interval = log::is_terminal() ? 0.5 : std::clamp(elapsed / 20, 10.0, 300.0);
  if (since_line_.seconds() < interval && step != first_step_ && step != last_step_) return;
  const double left = elapsed * static_cast<double>(last_step_ - step) /
                      static_cast<double>(step - first_step_ + 1);
  const double speed = audio_seconds_ / since_line_.seconds();
  bar_.show(static_cast<double>(step) / static_cast<double>(last_step_),
            fmt::format("step {}/{}  epoch {:.2f}  loss {:.4f}  {:.{}f} audio s/s  ETA {}", step,
                        last_step_, epoch, loss_sum_ / std::max(updates_, 1), speed,
                        speed < 10 ? 1 : 0, format_duration(left)));
  since_line_ = {};
  loss_sum_ = audio_seconds_ = 0;
  updates_ = 0;
}

}  // namespace headroom::train
