#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace headroom {

bool is_utf8(std::string_view text);

// Each byte that is not part of valid UTF-8 gives U+FFFD.
std::vector<char32_t> code_points(std::string_view text);

std::string to_utf8(char32_t code_point);

// Convert to Unicode's composed (NFC) and decomposed (NFD) form. Invalid UTF-8 is left unchanged.
std::string to_nfc(const std::string& text);
std::string to_nfd(const std::string& text);

// These follow Unicode's locale-independent rules, as Python's lower() and upper() do.
std::string in_lower_case(std::string_view text);
std::string in_upper_case(std::string_view text);

// Converts to NFC, replaces each run of white space or control characters with one space, and trims
// both ends.
std::string normalize_text(std::string_view text);

// The three-letter code and the English name of the language with this ISO 639 code, in lower case.
std::vector<std::string> names_of_language(const std::string& code);

}  // namespace headroom
