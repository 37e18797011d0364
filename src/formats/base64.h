#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace headroom::formats {

inline constexpr std::string_view kBase64Digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

// Stops at the first character that is not a base64 digit.
inline std::string from_base64(std::string_view text) {
  std::string bytes;
  uint32_t bits = 0;
  int pending = 0;
  for (const char digit : text.substr(0, text.find_first_not_of(kBase64Digits))) {
    bits = bits << 6 | kBase64Digits.find(digit);
    pending += 6;
    if (pending < 8) continue;
    pending -= 8;
    bytes += static_cast<char>(bits >> pending);
  }
  return bytes;
}

inline std::string to_base64(std::string_view bytes) {
  std::string text;
  uint32_t bits = 0;
  int pending = 0;
  for (const char byte : bytes) {
    bits = bits << 8 | static_cast<uint8_t>(byte);
    for (pending += 8; pending >= 6; pending -= 6)
      text += kBase64Digits[bits >> (pending - 6) & 63];
  }
  if (pending > 0) text += kBase64Digits[bits << (6 - pending) & 63];
  return text.append((4 - text.size() % 4) % 4, '=');
}

}  // namespace headroom::formats
