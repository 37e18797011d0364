#include <malloc.h>

#include <array>

#include "base/log.h"
#include "base/outcome.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/solo.h"
#include "cli/version.h"
#include "cluster/agreement.h"
#include "cluster/stop_requests.h"
#include "comm/watchdog.h"
#include "device/host.h"

namespace headroom::cli {
namespace {

struct Command {
  const char* name;
  Run run;
  const char* summary;
};

// The timeout before and after a command's own watchdog runs, when no config is available.
constexpr double kUnwatchedSeconds = 600;

// Whether the command is the work of a single process. The others share their work among the ranks,
// or pass cluster.timeout_seconds on to a job.
bool is_solo(const Words& words) {
  const std::string& name = words.front();
  if (name == "bench") return words.size() > 1 && (words[1] == "loss" || words[1] == "io");
  return name != "train" && name != "prepare" && name != "selftest" && name != "submit";
}

constexpr std::array kCommands = {
    Command{"prepare", prepare, "Import a corpus into an HDF5 store"},
    Command{"stats", stats, "Say what a corpus holds, and what is wrong with it"},
    Command{"plan", plan, "Show the memory that a run would take, with no GPU"},
    Command{"train", train, "Train, or go on training"},
    Command{"submit", submit, "Plan a run, then submit it to Slurm"},
    Command{"report", report, "Draw a run, or scaling results, as one HTML page"},
    Command{"eval", eval, "Give a model's loss, WER and CER"},
    Command{"transcribe", transcribe, "Turn audio files into text"},
    Command{"label", label, "Transcribe a corpus into a manifest, with confidences"},
    Command{"align", align, "Cut long recordings and their transcripts into pieces"},
    Command{"export", export_model, "Write a model as ONNX, or for another toolkit"},
    Command{"average", average, "Average the weights of checkpoints"},
    Command{"replay", replay, "Run a skipped batch again, alone"},
    Command{"bench", bench, "Time a step, the loss, the loader, the links, or scaling"},
    Command{"selftest", selftest, "Check every op and the collectives on this machine"},
    Command{"keys", keys, "List every config key"},
    Command{"where", where, "Find the configs and batch scripts that come with headroom"}};

std::string overview() {
  std::string text =
      "Usage: headroom COMMAND [ARGUMENT...]\n\nTrains speech-recognition models.\n\n";
  for (const Command& command : kCommands)
    text += fmt::format("  {:<12}{}\n", command.name, command.summary);
  return text +
         "\n`headroom COMMAND --help` says more, and `headroom --version` names the libraries.\n\n"
         "  mpirun -n 2 headroom train tiny-tdt data.train=train.jsonl --out run\n"
         "  headroom report run\n";
}

ExitStatus dispatch(const comm::World& world, const Words& words) {
  if (words.empty())
    throw comm::SharedError(ExitStatus::kRefused, "give a command.\n" + overview());
  const std::string& name = words.front();
  if (name == "help" && words.size() > 1) {
    Words asked(words.begin() + 1, words.end());
    asked.emplace_back("--help");
    return dispatch(world, asked);
  }
  if (name == "--help" || name == "-h" || name == "help" || name == "--version") {
    if (world.leads()) fmt::print("{}", name == "--version" ? versions() : overview());
    return ExitStatus::kDone;
  }
  Words names;
  for (const Command& command : kCommands) {
    if (name == command.name) {
      const Words rest(words.begin() + 1, words.end());
      if (name == "eval" || name == "label" || name == "align")
        return run_watched(world, command.run, rest);
      const bool can_shard = name == "transcribe" || name == "replay";
      return is_solo(words) ? run_solo(world, command.run, rest, can_shard)
                            : command.run(world, rest);
    }
    names.emplace_back(command.name);
  }
  throw comm::SharedError(
      ExitStatus::kRefused,
      fmt::format("unknown command `{}`. Did you mean {}?", name, nearest(name, names)));
}

ExitStatus run(const Words& words) {
  // Catch the stop signals first: joining the other ranks can take long, and SIGUSR1 kills the
  // process by default.
  if (!words.empty() && words.front() == "train") cluster::catch_stop_signals();
  comm::World world;
  ExitStatus status{};
  try {
    world = comm::World::join();
    const comm::Watchdog watchdog(world.rank(), world.size() > 1 ? kUnwatchedSeconds : 0);
    cluster::require_same_build(world);
    world.abort_on_own_error([&] { status = dispatch(world, words); });
    if (std::fflush(stdout) != 0) fail("cannot write the results to standard output");
  } catch (const std::exception& error) {
    std::fflush(stdout);  // The error comes last, where both go to one file.
    if (world.leads()) log::write(log::Level::kError, error.what());
    outcome::blame_for(error, host::name());
    status = status_of(error);
  }
  if (world.leads()) outcome::note_status(status);
  world.leave();
  return status;
}

}  // namespace
}  // namespace headroom::cli

int main(int count, char** words) {  // NOLINT(bugprone-exception-escape): `run` catches them.
  // By default glibc raises this threshold as a program runs. Large short-lived buffers then leave
  // holes in the heap, which permanently add to the resident size.
  mallopt(M_MMAP_THRESHOLD, 256 << 10);
  return static_cast<int>(headroom::cli::run({words + 1, words + count}));
}
