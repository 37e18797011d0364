#include "infer/scoring/normalizer.h"

#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"
#include "infer/scoring/english.h"
#include "infer/scoring/scripts.h"

namespace headroom::scoring {
namespace {

constexpr std::array<std::string_view, 3> kNormalizeNames = {"basic", "english", "none"};

// NIST's transcripts, and so Kaldi's, use this marker for audio that nobody has transcribed.
constexpr std::string_view kNotToBeScored = "ignore_time_segment_in_scoring";

std::u32string to_utf32(std::string_view text) {
  const std::vector<char32_t> points = code_points(text);
  return {points.begin(), points.end()};
}

// Unicode's NFKC_Casefold: one case, one width, no ligatures and no invisible characters.
std::u32string folded(std::string_view text, bool is_turkic) {
  icu::UnicodeString given;
  for (const char32_t character : code_points(to_nfc(std::string(text)))) {
    // All of these are typed for an apostrophe.
    const bool is_apostrophe =
        std::u32string_view(U"’‘ʼ´`").find(character) != std::u32string::npos;
    given.append(static_cast<UChar32>(is_apostrophe ? U'\'' : character));
  }
  if (is_turkic) given.foldCase(U_FOLD_CASE_EXCLUDE_SPECIAL_I);
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* folding = icu::Normalizer2::getNFKCCasefoldInstance(status);
  if (U_SUCCESS(status) != 0) given = folding->normalize(given, status);
  if (U_FAILURE(status) != 0)
    fail("ICU cannot fold a transcript's case ({}). Install it again.", u_errorName(status));
  // Folding leaves the dot of a capital İ as a mark on the i, which has a dot of its own.
  given.findAndReplace(u"i\u0307", u"i");
  std::string bytes;
  return to_utf32(given.toUTF8String(bytes));
}

// Blanks out tags such as <sil>, [door slams] and {cough}. The words in "a < b or c > d" stay.
void blank_tags(std::u32string& text) {
  constexpr std::u32string_view kOpening = U"<[{", kClosing = U">]}";
  for (size_t kind = 0; kind < kOpening.size(); ++kind) {
    size_t start = std::u32string::npos;
    for (size_t i = 0; i < text.size(); ++i) {
      if (text[i] == kOpening[kind] && (kind > 0 || text[i + 1] != U' ')) start = i;
      if (text[i] != kClosing[kind] || start == std::u32string::npos) continue;
      std::fill(&text[start], &text[i + 1], U' ');
      start = std::u32string::npos;
    }
  }
}

// Punctuation that is part of a word, as in "we'll", "col·legi", "3.5" and "10:30".
bool stays_within_word(char32_t before, char32_t mark, char32_t after) {
  if (mark == U'.' || mark == U',' || mark == U':')
    return u_isdigit(static_cast<UChar32>(before)) != 0 &&
           u_isdigit(static_cast<UChar32>(after)) != 0;
  const bool joins = mark == U'\'' || u_getIntPropertyValue(static_cast<UChar32>(mark),
                                                            UCHAR_WORD_BREAK) == U_WB_MIDLETTER;
  return joins && is_letter_or_number(after) && !is_unspaced(before) && !is_unspaced(after);
}

// Drops punctuation and symbols, except that each of `signs` becomes a word.
std::vector<std::string> words_in(const std::u32string& text, std::u32string_view signs) {
  std::vector<std::string> words;
  char32_t first = 0;  // The first character of the current word, or 0 between words.
  for (size_t i = 0; i < text.size(); ++i) {
    const char32_t character = text[i];
    if (is_letter_or_number(character)) {
      if (first == 0 || parts_words(first, character)) {
        words.emplace_back();
        first = character;
      }
    } else if (first == 0 || !(is_combining_mark(character) ||
                               stays_within_word(text[i - 1], character, text[i + 1]))) {
      first = 0;
      if (signs.find(character) == std::u32string::npos) continue;
      words.emplace_back();
    }
    words.back() += to_utf8(character);
  }
  return words;
}

std::vector<std::string> words_as_written(std::string_view text) {
  const std::string spaced = normalize_text(text);
  std::vector<std::string> words;
  for (size_t start = 0; start < spaced.size(); start += words.back().size() + 1)
    words.push_back(spaced.substr(start, spaced.find(' ', start) - start));
  return words;
}

std::vector<std::string> rewritten(std::string_view text, Normalize how, bool is_turkic) {
  if (how == Normalize::kNone) return words_as_written(text);
  std::u32string plain = folded(text, is_turkic);
  blank_tags(plain);
  return how == Normalize::kEnglish ? settle_english(words_in(plain, kEnglishSigns))
                                    : words_in(plain, U"");
}

}  // namespace

std::string_view name_of(Normalize how) { return kNormalizeNames.at(static_cast<size_t>(how)); }

Normalize normalize_named(std::string_view name) {
  const auto* found = std::ranges::find(kNormalizeNames, name);
  return found == kNormalizeNames.end() ? Normalize::kNone
                                        : static_cast<Normalize>(found - kNormalizeNames.begin());
}

ComparedWords::ComparedWords(std::string_view reference_text, std::string_view hypothesis_text,
                             Normalize how) {
  if (how != Normalize::kNone && ascii_lower(trim(reference_text)) == kNotToBeScored) return;
  // In Turkish and its relatives, I is the capital of the dotless ı. Only they have that letter, so
  // it identifies them.
  const auto has_dotless_i = [](std::string_view text) {
    return text.find("ı") != std::string_view::npos;
  };
  const bool is_turkic =
      how == Normalize::kBasic && (has_dotless_i(reference_text) || has_dotless_i(hypothesis_text));
  reference = rewritten(reference_text, how, is_turkic);
  hypothesis = rewritten(hypothesis_text, how, is_turkic);
}

std::string text_of(const std::vector<std::string>& words, Normalize how) {
  std::string text;
  for (size_t i = 0; i < words.size(); ++i) {
    if (i > 0 && (how == Normalize::kNone || needs_space(words[i - 1], words[i]))) text += ' ';
    text += words[i];
  }
  return text;
}

}  // namespace headroom::scoring
