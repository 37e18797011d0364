#pragma once

#include "formats/schema.h"

namespace headroom::optim {

// Keys `average.*`: a mean of the weights over steps, which usually decodes better than the latest.
struct AverageConfig {
  enum class Kind { kNone, kRunning, kEma };

  Kind kind = Kind::kNone;
  double start = 0.5;
  double decay = 0.999;
  int64_t every_steps = 1;

  void declare(Schema& schema);
  bool is_on() const { return kind != Kind::kNone; }
  // Whether the weights after this step join the average.
  bool is_due(int64_t step, int64_t last_step) const;
  // Whether a run that resumes after `step` keeps the average that it began under the config
  // `before`. A run that has been extended may not have reached its new `start` yet.
  bool continues(const AverageConfig& before, int64_t step, int64_t last_step) const;
  // The fraction of the average that the newest weights make up, if they are the `count`th to be
  // added.
  double share(int64_t count) const;

 private:
  bool has_begun(int64_t step, int64_t last_step) const;
};

}  // namespace headroom::optim
