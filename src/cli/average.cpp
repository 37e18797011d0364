#include "families/average_models.h"

#include "base/log.h"
#include "checkpoint/retention.h"
#include "cli/commands.h"

namespace headroom::cli {
namespace {

std::vector<fs::path> newest_checkpoints(const Words& runs, int count) {
  std::vector<fs::path> paths;
  for (const std::string& run : runs) {
    std::vector<int64_t> steps = checkpoint::saved_steps(run);
    std::erase(steps, 0);  // Step 0 is only a copy of model.init.
    if (std::ssize(steps) < count) {
      refuse(
          "{}: --last is {}, but this folder has {} checkpoints. Give a run folder and a smaller "
          "number; checkpoint.keep sets how many a run keeps.",
          run, count, steps.size());
    }
    for (auto step = steps.end() - count; step != steps.end(); ++step)
      paths.push_back(checkpoint::checkpoint_path(run, *step));
  }
  return paths;
}

}  // namespace

ExitStatus average(const comm::World& world, const Words& words) {
  Arguments arguments("average MODEL... --out PATH [--last N]",
                      "Writes a model with the mean of the models' weights. PATH must be new.\n\n"
                      "  headroom average run --last 3 --out averaged");
  std::string out;
  int last = 0;
  arguments.flags()("out", options::value(&out)->required()->value_name("PATH"),
                    "The folder to make")("last", bounded(last, "last", 1, 10'000),
                                          "Take the N newest checkpoints of a run folder");
  if (!arguments.parse(world, words, 1, SIZE_MAX)) return ExitStatus::kDone;
  world.on_leader([&] {
    if (!arguments.overrides().empty())
      refuse("average takes no keys, such as {}. Leave them out.", arguments.overrides().front());
    const Words& given = arguments.operands();
    const std::vector<fs::path> paths = last > 0
                                            ? newest_checkpoints(given, last)
                                            : std::vector<fs::path>(given.begin(), given.end());
    if (paths.size() == 1)
      log::warn("the average of one model is that model; --last N takes several of a run folder");
    families::average_models(paths, out);
    log::info("wrote {}, the average of {} models", out, paths.size());
  });
  return ExitStatus::kDone;
}

}  // namespace headroom::cli
