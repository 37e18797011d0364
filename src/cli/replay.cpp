#include "train/replay.h"

#include "cli/commands.h"
#include "selftest/start_check.h"

namespace headroom::cli {

ExitStatus replay(const comm::World& world, const Words& words) {
  Arguments arguments(
      "replay RUN --incident N [key=value...]",
      "Runs a skipped batch again by itself, and names the first op that goes wrong.\n"
      "The status is 1 if it goes wrong again.\n\n"
      "  headroom replay run --incident 1 precision=fp32");
  int64_t incident = 0;
  arguments.flags()("incident", options::value(&incident)->required()->value_name("N"),
                    "Its line in incidents.jsonl, from 1");
  if (!arguments.parse(world, words, 1, 1)) return ExitStatus::kDone;
  return train::replay(world, arguments.operands().front(), incident, arguments.overrides(),
                       selftest::check_at_start);
}

}  // namespace headroom::cli
