#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace headroom::scoring {

// The signs that are spoken as words.
inline constexpr std::u32string_view kEnglishSigns = U"$£€%&";

// Gives one form to what English writes in several: contractions, titles, British spellings and
// numbers. Hesitations go. The words are in lower case, and each of kEnglishSigns is one of them.
std::vector<std::string> settle_english(const std::vector<std::string>& words);

}  // namespace headroom::scoring
