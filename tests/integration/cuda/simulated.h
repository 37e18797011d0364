#pragma once

#include "tests/support/program/program.h"
#include "tests/support/program/small_models.h"

namespace headroom::test {

// A line of the simulator's report.
struct Event {
  std::string kind;
  int64_t number;
  std::string name;
};

// Runs the program on the simulated GPU. `settings` are the simulator's.
class Simulated : public Program {
 protected:
  Finished simulate(int ranks, const std::string& settings, const Words& arguments,
                    int seconds = 120) const;
  // Of the last simulation.
  std::vector<Event> events(int rank = 0) const;

  void use_model(const std::string& name);
  // The command that trains that model, on whatever `device=auto` finds. It does not time the
  // kernels, which is slow here.
  Words on_gpu(const std::string& run, const Words& overrides = {}) const;
  // Its metrics on one CPU rank.
  std::vector<Json> on_cpu(const Words& overrides = {}) const;

 private:
  Words model_overrides_;
};

}  // namespace headroom::test
