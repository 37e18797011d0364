#pragma once

#include "tests/simulator/card/settings.h"

namespace headroom::sim {

// The time that events record. It says nothing about a card: each kernel or library call takes the
// same, unless the setting `slow` names it.
inline double& clock_milliseconds() {
  static double now = 0;
  return now;
}

inline void let_time_pass(std::string_view name) {
  const std::string& slow = settings().slow;
  clock_milliseconds() += !slow.empty() && name.find(slow) != std::string_view::npos ? 100 : 1;
}

}  // namespace headroom::sim
