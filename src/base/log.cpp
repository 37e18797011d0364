#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>

#include <cstdio>
#include <memory>
#include <mutex>

#include "base/printable.h"
#include "base/terminal.h"

namespace headroom::log {
namespace {

constexpr const char* kClearLine = "\r\033[K";

struct State {
  State() { show_rank(); }
  void show_rank() { logger.set_pattern(fmt::format("%Y-%m-%d %T rank {} %^%l%$: %v", rank)); }

  std::mutex mutex;
  spdlog::logger logger{"headroom", std::make_shared<spdlog::sinks::ansicolor_stderr_sink_st>()};
  int rank = 0;
  bool progress_on_screen = false;  // Only rank 0 draws the progress line.
};

// Indents continuation lines, so that no text within a message can be mistaken for a new log entry.
std::string as_one_entry(std::string_view message) {
  std::string entry;
  for (size_t end = 0; end != std::string_view::npos; message.remove_prefix(end + 1)) {
    end = message.find('\n');
    entry += printable(message.substr(0, end));
    if (end != std::string_view::npos) entry += "\n  ";
  }
  return entry;
}

State& state() {
  static State instance;
  return instance;
}

}  // namespace

void set_rank(int rank) {
  const std::lock_guard lock(state().mutex);
  state().rank = rank;
  state().show_rank();
}

void write(Level level, std::string_view message) {
  State& log = state();
  const std::lock_guard lock(log.mutex);
  if (level == Level::kInfo && log.rank != 0) return;
  if (std::exchange(log.progress_on_screen, false) || (log.rank != 0 && is_terminal()))
    std::fputs(kClearLine, stderr);
  const std::string entry = as_one_entry(message);
  log.logger.log(level == Level::kInfo      ? spdlog::level::info
                 : level == Level::kWarning ? spdlog::level::warn
                                            : spdlog::level::err,
                 spdlog::string_view_t(entry.data(), entry.size()));
}

bool is_terminal() { return terminal_columns() > 0; }

// An empty `line` only erases the previous progress line.
void progress(std::string_view line) {
  if (!is_terminal()) {
    if (!line.empty()) write(Level::kInfo, line);
    return;
  }
  const std::lock_guard lock(state().mutex);
  if (state().rank != 0 || (line.empty() && !state().progress_on_screen)) return;
  // Open MPI 5 forwards only complete lines. So the text ends in a newline, and the cursor first
  // moves up a row to stay in place.
  constexpr const char* kNoWrapping = "\033[?7l";
  constexpr const char* kWrapAndStay = "\033[?7h\033[A\n";
  // fmt::print would throw if the terminal has hung up, and the run must still save its checkpoint
  // after that.
  std::fputs(fmt::format("{}{}{}{}", kClearLine, kNoWrapping, line, kWrapAndStay).c_str(), stderr);
  state().progress_on_screen = !line.empty();
}

}  // namespace headroom::log
