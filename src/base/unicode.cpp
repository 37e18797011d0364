#include "base/unicode.h"

#include <unicode/locid.h>
#include <unicode/unistr.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <new>

namespace headroom {
namespace {

constexpr char32_t kReplacement = 0xFFFD;

// Removes the first character of `text`, and gives its code point, or -1 for an invalid byte.
utf8proc_int32_t take_first(std::string_view& text) {
  utf8proc_int32_t point = -1;
  const auto bytes = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                      static_cast<utf8proc_ssize_t>(text.size()), &point);
  text.remove_prefix(bytes > 0 ? bytes : 1);
  return bytes > 0 ? point : -1;
}

bool separates_words(char32_t point) {
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(point));
  return category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_ZL ||
         category == UTF8PROC_CATEGORY_ZP || category == UTF8PROC_CATEGORY_CC;
}

bool is_ascii(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](unsigned char byte) { return byte < 0x80; });
}

std::string in_form(const std::string& text, decltype(&utf8proc_NFC) convert) {
  if (is_ascii(text) || !is_utf8(text)) return text;
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> converted(
      convert(reinterpret_cast<const utf8proc_uint8_t*>(text.c_str())), std::free);
  if (!converted) throw std::bad_alloc();
  return reinterpret_cast<const char*>(converted.get());
}

icu::UnicodeString for_icu(std::string_view text) {
  return icu::UnicodeString::fromUTF8({text.data(), static_cast<int32_t>(text.size())});
}

}  // namespace

bool is_utf8(std::string_view text) {
  if (is_ascii(text)) return true;
  while (!text.empty()) {
    if (take_first(text) < 0) return false;
  }
  return true;
}

std::vector<char32_t> code_points(std::string_view text) {
  std::vector<char32_t> points;
  points.reserve(text.size());
  while (!text.empty()) {
    const auto point = take_first(text);
    points.push_back(point < 0 ? kReplacement : static_cast<char32_t>(point));
  }
  return points;
}

std::string to_utf8(char32_t code_point) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code_point), bytes.data());
  return {bytes.begin(), bytes.begin() + size};
}

std::string to_nfc(const std::string& text) { return in_form(text, utf8proc_NFC); }
std::string to_nfd(const std::string& text) { return in_form(text, utf8proc_NFD); }

std::string in_lower_case(std::string_view text) {
  std::string lower;
  return for_icu(text).toLower(icu::Locale::getRoot()).toUTF8String(lower);
}

std::string in_upper_case(std::string_view text) {
  std::string upper;
  return for_icu(text).toUpper(icu::Locale::getRoot()).toUTF8String(upper);
}

std::string normalize_text(std::string_view text) {
  constexpr char32_t kByteOrderMark = 0xFEFF;
  std::string squeezed;
  bool after_space = false;
  for (const char32_t point : code_points(text)) {
    if (separates_words(point)) {
      after_space = !squeezed.empty();
    } else if (point != kByteOrderMark) {
      if (after_space) squeezed += ' ';
      after_space = false;
      squeezed += to_utf8(point);
    }
  }
  return to_nfc(squeezed);
}

std::vector<std::string> names_of_language(const std::string& code) {
  const icu::Locale locale(code.c_str());
  icu::UnicodeString name;
  std::string bytes;
  locale.getDisplayLanguage(icu::Locale::getEnglish(), name).toLower().toUTF8String(bytes);
  return {locale.getISO3Language(), bytes};
}

}  // namespace headroom
