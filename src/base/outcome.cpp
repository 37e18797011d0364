#include "base/outcome.h"

#include <cstdio>
#include <cstdlib>

namespace headroom::outcome {
namespace {

// A failure to write is ignored: without the line, the script restarts the job and learns the
// outcome from that start.
void add_line(const std::string& line) {
  const char* path = std::getenv("HEADROOM_OUTCOME");
  FILE* file = path != nullptr ? std::fopen(path, "ae") : nullptr;
  if (file == nullptr) return;
  std::fputs(line.c_str(), file);
  std::fclose(file);
}

}  // namespace

void blame(std::string_view host) { add_line(fmt::format("blame {}\n", host)); }

void blame_for(const std::exception& error, std::string_view host) {
  if (dynamic_cast<const HostError*>(&error) != nullptr) blame(host);
}

void note_status(ExitStatus status) {
  if (status == ExitStatus::kStoppedEarly) add_line("saved\n");
  if (status == ExitStatus::kFailed || status == ExitStatus::kRefused)
    add_line(fmt::format("final {}\n", static_cast<int>(status)));
}

}  // namespace headroom::outcome
