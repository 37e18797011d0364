#pragma once

#include <string>
#include <vector>

namespace headroom::scoring {

// Rewrites each number as one word in digits, whether it was spelt out or not: "1984", "21st",
// "3.5%", "$2.50". Consecutive whole numbers are joined, since that is how years, times and codes
// are read aloud. The input is as for settle_english(), with "%" in place of "percent".
std::vector<std::string> with_numbers_in_digits(const std::vector<std::string>& words);

}  // namespace headroom::scoring
