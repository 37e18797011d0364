#include "infer/checked_run.h"

#include "comm/heartbeat.h"
#include "graph/runtime/inspection.h"
#include "run/non_finite.h"

namespace headroom::infer {

// Only the search's input is checked. If that fails, a second run checks every op to find the
// source.
void run_checked(graph::Execution& execution, const nn::Network& network,
                 const nn::MicroBatch& batch) {
  const graph::Program& program = execution.layout().program();
  const int producer =
      network.has_search()
          ? program.buffers()[program.value_buffer(network.search_input().id)].first
          : -1;
  struct Suspect {};
  try {
    execution.run({}, [&](int instruction) {
      comm::heartbeat::beat();
      if (instruction == producer && graph::find_non_finite(execution, instruction))
        throw Suspect{};
    });
  } catch (const Suspect&) {
    execution.run({}, [&](int instruction) {
      comm::heartbeat::beat();
      if (instruction <= producer) run::require_finite(execution, instruction, batch);
    });
  }
}

}  // namespace headroom::infer
