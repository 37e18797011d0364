#pragma once

#include <string>
#include <vector>

#include "formats/schema.h"
#include "graph/ir/parameters.h"
#include "optim/buckets.h"

namespace headroom::optim {

// Says which tensors are trained, from which step, and at what learning rate. A pattern is the name
// of a tensor or of a module that contains it, and may have shell wildcards. If several patterns
// match, the last one wins.
struct Tuning {
  std::vector<std::string> frozen;   // PATTERN
  std::vector<std::string> held;     // PATTERN@STEP
  std::vector<std::string> factors;  // PATTERN=FACTOR

  void declare(Schema& schema);

  bool is_frozen(const std::string& name) const;
  // Refuses a pattern that matches nothing, and a model with nothing to train.
  void check(const graph::ParameterSet& parameters) const;

  // Returns the rules in `held` that keep their tensors frozen for a whole run of `updates`
  // updates.
  std::vector<std::string> held_throughout(int64_t updates) const;

  // A run of adjacent tensors that share a learning-rate factor and a first update.
  struct Stretch {
    Span span;
    double rate_factor = 1;
    int64_t held_updates = 0;
  };
  // The stretches cover the whole flat buffers, in order.
  std::vector<Stretch> stretches(const graph::ParameterSet& parameters, int64_t flat_size) const;
};

}  // namespace headroom::optim
