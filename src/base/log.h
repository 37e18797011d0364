#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

// Logs go to standard error, each line with its rank. Information is the same on all ranks, so
// only rank 0 prints it; any rank prints its warnings and errors.
namespace headroom::log {

enum class Level { kInfo, kWarning, kError };

void set_rank(int rank);
void write(Level level, std::string_view message);

// On a terminal, replaces the previous progress line. Elsewhere, logs `line` as information.
void progress(std::string_view line);
bool is_terminal();

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::kInfo, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::kWarning, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace headroom::log
