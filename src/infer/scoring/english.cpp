#include "infer/scoring/english.h"

#include <algorithm>
#include <map>

#include "base/unicode.h"
#include "infer/scoring/english_numbers.h"
#include "infer/scoring/scripts.h"

namespace headroom::scoring {
namespace {

// `list` holds words separated by spaces.
bool is_listed(std::string_view list, std::string_view word) {
  for (size_t start = 0; start < list.size();) {
    const size_t end = std::min(list.find(' ', start), list.size());
    if (list.substr(start, end - start) == word) return true;
    start = end + 1;
  }
  return false;
}

constexpr std::string_view kHesitations = "uh uhh um umm er erm hm hmm mm mmm mhm";

// Irregular forms, each with the one or two words that replace it.
const std::map<std::string_view, std::pair<const char*, const char*>> kIrregular = {
    {"can't", {"can", "not"}},      {"cannot", {"can", "not"}},    {"won't", {"will", "not"}},
    {"shan't", {"shall", "not"}},   {"ain't", {"ain't", ""}},      {"let's", {"let", "us"}},
    {"y'all", {"you", "all"}},      {"ma'am", {"madam", ""}},      {"gonna", {"going", "to"}},
    {"wanna", {"want", "to"}},      {"gotta", {"got", "to"}},      {"kinda", {"kind", "of"}},
    {"sorta", {"sort", "of"}},      {"outta", {"out", "of"}},      {"gimme", {"give", "me"}},
    {"lemme", {"let", "me"}},       {"alright", {"all", "right"}}, {"ok", {"okay", ""}},
    {"mr", {"mister", ""}},         {"mrs", {"missus", ""}},       {"dr", {"doctor", ""}},
    {"st", {"saint", ""}},          {"prof", {"professor", ""}},   {"capt", {"captain", ""}},
    {"lt", {"lieutenant", ""}},     {"sgt", {"sergeant", ""}},     {"jr", {"junior", ""}},
    {"sr", {"senior", ""}},         {"vs", {"versus", ""}},        {"etc", {"et", "cetera"}},
    {"etcetera", {"et", "cetera"}}, {"percent", {"%", ""}},        {"&", {"and", ""}}};

// After these words, 's means "is" or "has". After any other, it may be a possessive.
constexpr std::string_view kTakeIs = "he she it that there here what who where when why how";
// Before these words, 's means "has" and not "is", and 'd means "had" and not "would".
constexpr std::string_view kAfterHas = "been got gotten had";
constexpr std::string_view kAfterHad =
    "been got gotten had better done gone seen taken given known made said told thought found "
    "left heard lost brought bought kept felt met written spoken forgotten begun";

// Returns the word that a contraction's suffix stands for, and the suffix's length, which is 0 if
// `word` is no contraction.
std::pair<const char*, size_t> contracted_end(std::string_view word, std::string_view next) {
  const size_t apostrophe = word.rfind('\'');
  if (apostrophe == std::string_view::npos) return {"", 0};
  const std::string_view end = word.substr(apostrophe);
  if (word.ends_with("n't") && word.size() > 3) return {"not", 3};
  if (end == "'re") return {"are", 3};
  if (end == "'ve") return {"have", 3};
  if (end == "'ll") return {"will", 3};
  if (word == "i'm") return {"am", 2};
  if (end == "'d") {
    const bool is_past = next.ends_with("ed") && !next.ends_with("eed");
    return {is_past || is_listed(kAfterHad, next) ? "had" : "would", 2};
  }
  if (end == "'s" && is_listed(kTakeIs, word.substr(0, apostrophe)))
    return {is_listed(kAfterHas, next) ? "has" : "is", 2};
  return {"", 0};
}

// A rule that replaces `british` with `american` between one of `stems` and one of `endings`. A
// leading space in `endings` also allows the empty ending.
struct Respelling {
  std::string_view british, american, stems, endings;
};

constexpr Respelling kRespellings[] = {
    {"our", "or",
     "ard arm behavi cand clam col discol dishon endeav fav ferv flav harb hon hum lab neighb od "
     "parl rig rum sav savi splend tum unfav val vap vig",
     " s 's ed ing er ers able ably al ful less ite ites hood hoods ly"},
    {"re", "er", "calib cent centimet fib kilomet lit lust meag met millimet sab somb spect theat",
     " s"},
    {"is", "iz",
     "apolog author capital categor character civil critic custom emphas final general global "
     "maxim memor minim mobil modern normal optim organ priorit privat real recogn special stabil "
     "standard summar symbol sympath util visual",
     "e es ed ing er ers ation ations able"},
    {"ys", "yz", "anal paral", "e ed ing"},
    {"ll", "l", "cance counse fue jewe labe leve marve mode quarre signa trave",
     "ed ing er ers or ors ous"},
    {"ce", "se", "defen licen offen preten", " s less"},
    {"ogue", "og", "anal catal dial", " s"},
    {"mme", "m", "gra kilogra progra", " s"},
    {"ey", "ay", "gr", " s ish"},
    {"ough", "ow", "pl", " s ed ing"},
    {"ise", "ice", "pract", " s d"},
    {"gement", "gment", "acknowled jud", " s"}};

std::string in_american_spelling(std::string_view word) {
  for (const Respelling& rule : kRespellings) {
    const size_t at = word.rfind(rule.british);
    if (at == std::string_view::npos) continue;
    const std::string_view stem = word.substr(0, at),
                           ending = word.substr(at + rule.british.size());
    if (is_listed(rule.stems, stem) && is_listed(rule.endings, ending))
      return std::string(stem).append(rule.american).append(ending);
  }
  return std::string(word);
}

void append_in_full(std::string_view word, std::string_view next, std::vector<std::string>& words) {
  std::vector<const char*> ends;  // "Shouldn't've" has two.
  while (!kIrregular.contains(word)) {
    const auto [full, length] = contracted_end(word, ends.empty() ? next : ends.back());
    if (length == 0) break;
    ends.push_back(full);
    word.remove_suffix(length);
  }
  if (const auto irregular = kIrregular.find(word); irregular != kIrregular.end()) {
    words.emplace_back(irregular->second.first);
    if (*irregular->second.second != '\0') words.emplace_back(irregular->second.second);
  } else {
    words.push_back(in_american_spelling(word));
  }
  words.insert(words.end(), ends.rbegin(), ends.rend());
}

// English writes "café" and "naïve" with or without accents, so marks on ASCII letters are dropped.
// Other scripts keep their marks.
std::string without_accents(const std::string& word) {
  std::string plain;
  for (const char32_t character : code_points(to_nfd(word))) {
    const bool follows_ascii = !plain.empty() && static_cast<unsigned char>(plain.back()) < 0x80;
    if (!follows_ascii || !is_combining_mark(character)) plain += to_utf8(character);
  }
  return to_nfc(plain);
}

}  // namespace

std::vector<std::string> settle_english(const std::vector<std::string>& words) {
  std::vector<std::string> spoken;
  for (const std::string& word : words) {
    if (!is_listed(kHesitations, word)) spoken.push_back(without_accents(word));
  }
  std::vector<std::string> full;
  for (size_t i = 0; i < spoken.size(); ++i) {
    const std::string_view next = i + 1 < spoken.size() ? spoken[i + 1] : std::string_view();
    if (spoken[i] == "per" && next == "cent") {
      full.emplace_back("%");
      ++i;
    } else {
      append_in_full(spoken[i], next, full);
    }
  }
  return with_numbers_in_digits(full);
}

}  // namespace headroom::scoring
