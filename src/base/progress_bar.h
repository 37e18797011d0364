#pragma once

#include <string_view>

namespace headroom {

// On a terminal, a bar and a line of text that stay in place until this goes. In a log, only the
// text, as a line of its own.
class ProgressBar {
 public:
  ProgressBar() = default;
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show(double share_done, std::string_view text);

 private:
  int width_ = kWidest;  // It only shrinks, so that it does not quiver with the text's length.
  static constexpr int kWidest = 30;
};

}  // namespace headroom
