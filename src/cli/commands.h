#pragma once

#include "cli/arguments.h"

// Each command takes the words that follow its name on the command line, and is collective.
namespace headroom::cli {

ExitStatus align(const comm::World& world, const Words& words);
ExitStatus average(const comm::World& world, const Words& words);
ExitStatus bench(const comm::World& world, const Words& words);
void bench_count(const comm::World& world, const Words& words);
void bench_comm(const comm::World& world, const Words& words);
void bench_scaling(const comm::World& world, const Words& words);
ExitStatus eval(const comm::World& world, const Words& words);
ExitStatus export_model(const comm::World& world, const Words& words);
ExitStatus keys(const comm::World& world, const Words& words);
ExitStatus label(const comm::World& world, const Words& words);
ExitStatus plan(const comm::World& world, const Words& words);
ExitStatus prepare(const comm::World& world, const Words& words);
ExitStatus replay(const comm::World& world, const Words& words);
ExitStatus report(const comm::World& world, const Words& words);
ExitStatus selftest(const comm::World& world, const Words& words);
ExitStatus stats(const comm::World& world, const Words& words);
ExitStatus submit(const comm::World& world, const Words& words);
ExitStatus train(const comm::World& world, const Words& words);
ExitStatus transcribe(const comm::World& world, const Words& words);
ExitStatus where(const comm::World& world, const Words& words);

// These list a command's own keys, for the reference that `headroom keys` prints.
Keys align_keys();
Keys label_keys();
Keys prepare_keys();
Keys stats_keys();
Keys transcribe_keys();

}  // namespace headroom::cli
