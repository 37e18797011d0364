#pragma once

#include <string>
#include <vector>

#include "formats/schema.h"
#include "graph/ir/parameters.h"
#include "optim/buckets.h"

namespace headroom::optim {

// Which tensors learn, from when, and how fast. A pattern is a tensor's name or that of a module
// above it, with the shell's wildcards. Where several match, the last holds.
struct Tuning {
  std::vector<std::string> frozen;   // PATTERN
  std::vector<std::string> held;     // PATTERN@STEP
  std::vector<std::string> factors;  // PATTERN=FACTOR

  void declare(Schema& schema);

  bool is_frozen(const std::string& name) const;
  // Refuses a pattern that matches nothing, and a model with nothing to train.
  void check(const graph::ParameterSet& parameters) const;

  // The rules of `held` that leave no update of so many to their tensors.
  std::vector<std::string> held_throughout(int64_t updates) const;

  // Neighbouring tensors that are treated alike.
  struct Stretch {
    Span span;
    double rate_factor = 1;
    int64_t held_updates = 0;
  };
  // They cover the flat buffers, in order.
  std::vector<Stretch> stretches(const graph::ParameterSet& parameters, int64_t flat_size) const;
};

}  // namespace headroom::optim
