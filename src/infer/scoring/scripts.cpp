#include "infer/scoring/scripts.h"

#include <unicode/uchar.h>
#include <unicode/uscript.h>

#include <algorithm>
#include <array>

#include "base/unicode.h"

namespace headroom::scoring {
namespace {

bool starts_unspaced(const std::string& word) {
  return !word.empty() && is_unspaced(code_points(word).front());
}

}  // namespace

bool is_unspaced(char32_t character) {
  const auto point = static_cast<UChar32>(character);
  if (u_isalpha(point) == 0 && u_charType(point) != U_LETTER_NUMBER) return false;
  // A letter may belong to several scripts, as the long vowel mark does to hiragana and katakana.
  std::array<UScriptCode, 32> scripts{};
  UErrorCode status = U_ZERO_ERROR;
  const int count = uscript_getScriptExtensions(point, scripts.data(), scripts.size(), &status);
  return U_SUCCESS(status) != 0 &&
         std::all_of(scripts.begin(), scripts.begin() + count, uscript_breaksBetweenLetters);
}

bool is_letter_or_number(char32_t character) {
  // Characters that this ICU does not know yet, and private ones, are taken for letters.
  constexpr uint32_t kKinds = U_GC_L_MASK | U_GC_N_MASK | U_GC_CN_MASK | U_GC_CO_MASK;
  return (U_GET_GC_MASK(static_cast<UChar32>(character)) & kKinds) != 0;
}

bool is_combining_mark(char32_t character) {
  return (U_GET_GC_MASK(static_cast<UChar32>(character)) & U_GC_M_MASK) != 0;
}

bool parts_words(char32_t first, char32_t next) {
  return !is_combining_mark(next) && (is_unspaced(first) || is_unspaced(next));
}

bool needs_space(const std::string& left, const std::string& right) {
  return !starts_unspaced(left) && !starts_unspaced(right);
}

}  // namespace headroom::scoring
