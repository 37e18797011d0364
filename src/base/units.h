#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace headroom {

inline constexpr int64_t kMiB = int64_t{1} << 20;
inline constexpr int64_t kGiB = int64_t{1} << 30;

// Parses a finite number, such as "15000", "15_000" or "1e-3". Returns nullopt for any other text.
std::optional<double> parse_number(std::string_view text);

// The integer that the text starts with, or 0.
int64_t leading_integer(std::string_view text);

// Parses a size with its unit, such as "22GiB", "24 GB" or "1.5gib". Returns nullopt for a bare
// number, because users do not agree on what its unit would be.
std::optional<int64_t> parse_bytes(std::string_view text);

std::string format_bytes(int64_t bytes);      // "1.5 GiB"
std::string format_duration(double seconds);  // "42 s", "3 min 05 s", "2 h 10 min", "3 d 04 h"

}  // namespace headroom
