#pragma once

#include <cstdint>

namespace headroom::plan {

// Returns the largest n in [0, most] for which `holds(n)` is true, to within 0.4%. `holds(0)` is
// assumed.
template <class Holds>
int64_t largest_that(int64_t most, const Holds& holds) {
  int64_t good = 0;
  for (int64_t bad = most + 1; bad - good > 1 + good / 256;) {
    const int64_t middle = good + (bad - good) / 2;
    (holds(middle) ? good : bad) = middle;
  }
  return good;
}

}  // namespace headroom::plan
