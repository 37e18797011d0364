#pragma once

#include <string>

#include "formats/json_file.h"

namespace headroom::test {

// The name of a Chromium on PATH, or nothing.
std::string find_browser();

#define SKIP_WITHOUT_BROWSER()                  \
  if (::headroom::test::find_browser().empty()) \
  GTEST_SKIP() << "there is no Chromium; launch/setup --browser installs it"

// Loads a page in a window of this width, and gives what the body of a JavaScript function then
// returns. Fails the test if a script throws, or if the page loads anything.
Json ask_browser(const std::string& page, const std::string& question, int width = 1280);

}  // namespace headroom::test
