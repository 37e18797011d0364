#pragma once

#include <string_view>

namespace headroom {

// On a terminal, shows a bar and a line of text in place until the object is destroyed. In a log,
// writes only the text, as an ordinary line.
class ProgressBar {
 public:
  ProgressBar() = default;
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show(double share_done, std::string_view text);

 private:
  // The bar only ever shrinks, so that it does not jitter as the text's length changes.
  int width_ = kWidest;
  static constexpr int kWidest = 30;
};

}  // namespace headroom
