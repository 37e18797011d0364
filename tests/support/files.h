#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <functional>
#include <string>
#include <string_view>

#include "io/temp_folder.h"

namespace headroom::test {

struct TempFolder : headroom::TempFolder {
  // Writes a file in the folder, and returns its path.
  fs::path write(const fs::path& name, std::string_view contents) const;
};

std::string contents_of(const fs::path& path);

// The repository's root.
fs::path source_folder();

// $HEADROOM_FIXTURES: reference results and speech that the repository does not hold.
fs::path fixtures_folder();

#define SKIP_WITHOUT_FIXTURES() \
  if (::headroom::test::fixtures_folder().empty()) GTEST_SKIP() << "HEADROOM_FIXTURES is not set"

// Drills of a minute or more run only if $HEADROOM_LONG_TESTS is set.
inline bool wants_long_tests() { return std::getenv("HEADROOM_LONG_TESTS") != nullptr; }

#define SKIP_UNLESS_LONG() \
  if (!::headroom::test::wants_long_tests()) GTEST_SKIP() << "HEADROOM_LONG_TESTS is not set"

// The message with which `action` is refused. Fails the test if it is not refused.
std::string refusal_of(const std::function<void()>& action);

}  // namespace headroom::test
