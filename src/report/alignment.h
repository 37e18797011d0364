#pragma once

#include <string>
#include <vector>

namespace headroom::report {

// A word of the reference and the one that was heard for it. Either may be empty.
struct WordPair {
  std::string wanted, heard;
};

// One with the fewest errors. Time and memory grow with the product of the lengths.
std::vector<WordPair> align(const std::vector<std::string>& reference,
                            const std::vector<std::string>& hypothesis);

}  // namespace headroom::report
