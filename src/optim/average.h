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
  // Whether a run that resumes after this step goes on with an average that `before` began. One
  // that has been made longer may not have reached its `start` yet.
  bool continues(const AverageConfig& before, int64_t step, int64_t last_step) const;
  // How much of the average they make up, if they are its `count`th.
  double share(int64_t count) const;

 private:
  bool has_begun(int64_t step, int64_t last_step) const;
};

}  // namespace headroom::optim
