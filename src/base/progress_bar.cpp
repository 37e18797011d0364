#include "base/progress_bar.h"

#include <algorithm>
#include <cstdlib>

#include "base/log.h"
#include "base/terminal.h"
#include "base/text.h"

namespace headroom {
namespace {

constexpr int kNarrowest = 5;

bool locale_is_unicode() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0')
      return ascii_lower(value).find("utf") != std::string::npos;
  }
  return false;
}

}  // namespace

ProgressBar::~ProgressBar() { log::progress(""); }

void ProgressBar::show(double share_done, std::string_view text) {
  const int columns = terminal_columns();
  if (columns == 0) return log::progress(text);
  constexpr int kAroundBar = 4;
  width_ = std::clamp(columns - static_cast<int>(text.size()) - kAroundBar, kNarrowest, width_);
  const int filled = static_cast<int>(share_done * width_);
  const bool unicode = locale_is_unicode();
  std::string bar;
  for (int cell = 0; cell < width_; ++cell)
    bar += cell < filled ? (unicode ? "█" : "#") : (unicode ? "░" : ".");
  log::progress(fmt::format("[{}] {}", bar, text));
}

}  // namespace headroom
