#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace headroom {

bool is_utf8(std::string_view text);

// Each byte that is not part of valid UTF-8 gives U+FFFD.
std::vector<char32_t> code_points(std::string_view text);

std::string to_utf8(char32_t code_point);

// The composed and the decomposed form. Text that is not UTF-8 stays as it is.
std::string to_nfc(const std::string& text);
std::string to_nfd(const std::string& text);

// By Unicode's rules for no language in particular, as Python's lower() and upper().
std::string in_lower_case(std::string_view text);
std::string in_upper_case(std::string_view text);

// NFC, with one space for each run of white space or control characters, and none at the ends.
std::string normalize_text(std::string_view text);

}  // namespace headroom
