#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace headroom::scoring {

// The signs that are spoken as words.
inline constexpr std::u32string_view kEnglishSigns = U"$£€%&";

// Rewrites what English spells in several ways into one form: contractions, titles, British
// spellings and numbers. Hesitations are dropped. The input must be in lower case, with each of
// kEnglishSigns as a word of its own.
std::vector<std::string> settle_english(const std::vector<std::string>& words);

}  // namespace headroom::scoring
