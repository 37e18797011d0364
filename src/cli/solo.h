#pragma once

#include "cli/commands.h"

namespace headroom::cli {

using Run = ExitStatus (*)(const comm::World&, const Words&);

// Runs a command that is one process's work on rank 0, while any others wait. It has a watchdog if
// there are others, or if the words give cluster.timeout_seconds, which the command does not see.
// A command that `can_shard` a model runs on all the ranks if one cannot hold it, or if asked to.
ExitStatus run_solo(const comm::World& world, Run run, Words words, bool can_shard);

// Runs a command on all the ranks, under the same watchdog.
ExitStatus run_watched(const comm::World& world, Run run, Words words);

}  // namespace headroom::cli
