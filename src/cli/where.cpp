#include "cli/commands.h"
#include "cli/shipped.h"

namespace headroom::cli {

ExitStatus where(const comm::World& world, const Words& words) {
  Arguments arguments(
      "where [NAME]",
      "Prints the path of a config or a batch script that comes with headroom, or lists them all.\n"
      "Every command takes a config by its name; copy one to change it.\n\n"
      "  headroom where\n"
      "  cp \"$(headroom where tiny-tdt)\" mine.yaml\n"
      "  cp \"$(headroom where train.sbatch)\" site.sbatch");
  if (!arguments.parse(world, words, 0, 1)) return ExitStatus::kDone;
  world.on_leader([&] {
    if (!arguments.operands().empty())
      return fmt::print("{}\n", shipped_file(arguments.operands().front()).string());
    const std::map<std::string, fs::path> files = shipped_files();
    if (files.empty())
      refuse("the program is not where it was built or installed. Install it again.");
    for (const auto& [name, path] : files) fmt::print("{:<26}{}\n", name, path.string());
  });
  return ExitStatus::kDone;
}

}  // namespace headroom::cli
