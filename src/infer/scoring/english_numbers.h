#pragma once

#include <string>
#include <vector>

namespace headroom::scoring {

// Makes one word of each number, whether it was spelt out or not: "1984", "21st", "3.5%", "$2.50".
// Whole numbers in a row run together, since that is how years, times and codes are read aloud.
// The words are as for settle_english(), with "%" for "percent".
std::vector<std::string> with_numbers_in_digits(const std::vector<std::string>& words);

}  // namespace headroom::scoring
