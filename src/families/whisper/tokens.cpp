#include "families/whisper/tokens.h"

#include <fmt/format.h>

#include <array>
#include <map>

#include "base/unicode.h"

namespace headroom::whisper {
namespace {

// In the order of their tokens.
constexpr std::array<const char*, kLanguageCount> kLanguages = {
    "en", "zh", "de", "es",  "ru", "ko", "fr", "ja", "pt", "tr", "pl", "ca", "nl", "ar", "sv",
    "it", "id", "hi", "fi",  "vi", "he", "uk", "el", "ms", "cs", "ro", "da", "hu", "ta", "no",
    "th", "ur", "hr", "bg",  "lt", "la", "mi", "ml", "cy", "sk", "te", "fa", "lv", "bn", "sr",
    "az", "sl", "kn", "et",  "mk", "br", "eu", "is", "hy", "ne", "mn", "bs", "kk", "sq", "sw",
    "gl", "mr", "pa", "si",  "km", "sn", "yo", "so", "af", "oc", "ka", "be", "tg", "sd", "gu",
    "am", "yi", "lo", "uz",  "fo", "ht", "ps", "tk", "nn", "mt", "sa", "lb", "my", "bo", "tl",
    "mg", "as", "tt", "haw", "ln", "ha", "ba", "jw", "su", "yue"};

std::map<std::string, int> places_of_languages() {
  std::map<std::string, int> places;
  for (int place = 0; place < kLanguageCount; ++place) {
    places[kLanguages.at(place)] = place;
    for (const std::string& name : names_of_language(kLanguages.at(place)))
      places.emplace(name, place);
  }
  // Corpora and Transformers also use these, which ICU gives to another code or to none.
  const std::map<std::string, std::string> others = {{"jv", "jw"},
                                                     {"jav", "jw"},
                                                     {"javanese", "jw"},
                                                     {"nb", "no"},
                                                     {"nob", "no"},
                                                     {"fil", "tl"},
                                                     {"tagalog", "tl"},
                                                     {"cmn", "zh"},
                                                     {"mandarin", "zh"},
                                                     {"bengali", "bn"},
                                                     {"myanmar", "my"},
                                                     {"nynorsk", "nn"},
                                                     {"maori", "mi"},
                                                     {"castilian", "es"},
                                                     {"flemish", "nl"},
                                                     {"haitian", "ht"},
                                                     {"letzeburgesch", "lb"},
                                                     {"moldavian", "ro"},
                                                     {"moldovan", "ro"},
                                                     {"panjabi", "pa"},
                                                     {"pushto", "ps"},
                                                     {"sinhalese", "si"},
                                                     {"valencian", "ca"},
                                                     {"farsi", "fa"},
                                                     {"pes", "fa"},
                                                     {"arb", "ar"},
                                                     {"swh", "sw"},
                                                     {"zsm", "ms"},
                                                     {"iw", "he"},
                                                     {"in", "id"}};
  for (const auto& [name, code] : others) places[name] = places.at(code);
  places.erase("");
  return places;
}

}  // namespace

std::vector<data::ControlToken> control_tokens(const Config& config) {
  std::vector<data::ControlToken> tokens = {{kEndToken}, {kStartToken}};
  for (int place = 0; place < config.languages; ++place)
    tokens.push_back({fmt::format("<|{}|>", kLanguages.at(place))});
  for (const char* text : {kTranslateToken, kTranscribeToken, "<|startoflm|>", "<|startofprev|>",
                           "<|nospeech|>", kNoTimestampsToken})
    tokens.push_back({text});
  for (int step = 0; step < config.timestamp_tokens; ++step)
    tokens.push_back({fmt::format("<|{:.2f}|>", step / double{kTimestampsInSecond}), true});
  return tokens;
}

Tokens::Tokens(const Config& config, int vocabulary)
    : last_timestamp(vocabulary - config.added_tokens - 1),
      first_timestamp(last_timestamp + 1 - config.timestamp_tokens),
      no_timestamps(first_timestamp - 1),
      previous(no_timestamps - 2),
      transcribe(previous - 2),
      translate(transcribe - 1),
      first_language(translate - config.languages),
      start(first_language - 1),
      end(start - 1) {}

std::optional<int> Tokens::of_language(std::string_view language) const {
  static const std::map<std::string, int> places = places_of_languages();
  if (language.starts_with("<|") && language.ends_with("|>"))
    language = language.substr(2, language.size() - 4);
  const auto found = places.find(in_lower_case(language.substr(0, language.find_first_of("-_"))));
  if (found == places.end() || first_language + found->second >= translate) return std::nullopt;
  return first_language + found->second;
}

std::string Tokens::language_of(int id) const { return kLanguages.at(id - first_language); }

}  // namespace headroom::whisper
