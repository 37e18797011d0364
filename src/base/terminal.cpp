#include "base/terminal.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace headroom {
namespace {

namespace fs = std::filesystem;

constexpr int kUsualColumns = 80;

fs::path target_of(const fs::path& link) {
  std::error_code unreadable;
  return fs::read_symlink(link, unreadable);
}

// mpirun gives its ranks pipes, and copies what comes through them to its own standard error.
int open_terminal_of_mpirun() {
  const fs::path parent = fmt::format("/proc/{}", getppid());
  std::string name;
  std::ifstream(parent / "comm") >> name;
  if (!name.starts_with("mpirun") && !name.starts_with("mpiexec") && name != "orterun" &&
      name != "prterun") {
    return -1;
  }
  const std::string device = target_of(parent / "fd/2");
  if (!device.starts_with("/dev/pts/") && !device.starts_with("/dev/tty")) return -1;
  return open(device.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC);
}

int find_terminal() {
  const char* kind = std::getenv("TERM");
  if (kind != nullptr && std::string_view(kind) == "dumb") return -1;
  return isatty(STDERR_FILENO) != 0 ? STDERR_FILENO : open_terminal_of_mpirun();
}

}  // namespace

int terminal_columns() {
  static const int terminal = find_terminal();
  if (terminal < 0) return 0;
  winsize size{};
  return ioctl(terminal, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : kUsualColumns;
}

}  // namespace headroom
