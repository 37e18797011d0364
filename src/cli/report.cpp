#include "cli/commands.h"
#include "cli/page_file.h"
#include "io/names.h"
#include "report/pages.h"

namespace headroom::cli {
namespace {

void write_report(const Words& operands, fs::path out) {
  const std::vector<fs::path> paths(operands.begin(), operands.end());
  const fs::path& first = paths.front();
  for (const fs::path& path : paths) {
    if (!io::look_up(path))
      refuse("{}: there is no such run folder or file. Check the path.", path.string());
    if (io::is_folder(path) != io::is_folder(first)) {
      refuse("a page shows runs or results, not both. Give `{}` a command of its own.",
             path.string());
    }
  }
  const bool are_runs = io::is_folder(first);
  const std::string page = !are_runs           ? report::benchmark_page(paths)
                           : paths.size() == 1 ? report::run_page(first)
                                               : report::comparison_page(paths);
  if (out.empty()) {
    out = are_runs ? first / (paths.size() == 1 ? "report.html" : "comparison.html")
                   : fs::path(first).replace_extension(".html");
  }
  write_page(out, page);
  fmt::print("{}\n", out.string());
}

}  // namespace

ExitStatus report(const comm::World& world, const Words& words) {
  Arguments arguments(
      "report RUN... | RESULTS.json... [--out PAGE]",
      "Writes one self-contained HTML page, and prints its path. A run may still be going on.\n"
      "Several runs are laid over each other.\n"
      "RESULTS are what `bench scaling --json` and `bench comm --json` print.\n\n"
      "  headroom report run\n"
      "  headroom report scaling.json comm.json --out cluster.html");
  std::string out;
  arguments.flags()(
      "out", options::value(&out)->value_name("PAGE"),
      "By default RUN/report.html, RUN/comparison.html of the first, or RESULTS.html");
  if (arguments.parse(world, words, 1, SIZE_MAX))
    world.on_leader([&] { write_report(arguments.operands(), out); });
  return ExitStatus::kDone;
}

}  // namespace headroom::cli
