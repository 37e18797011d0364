#include "nn/languages.h"

#include "base/error.h"
#include "base/log.h"
#include "base/printable.h"

namespace headroom::nn {
namespace {

constexpr std::string_view kUnknownLanguageRemedy =
    "Give a code such as en. For a language that the model lacks, set data.lang to the nearest one "
    "that it has";

}  // namespace

void declare_language(Schema& schema, std::string& language) {
  schema.add("data.lang", language,
             "For a model that takes one: the language, such as en, of audio that has no `lang` "
             "that it knows");
}

void require_known_language(const ModelConfig& model, const std::string& language) {
  if (language.empty() || model.family().takes_language(language)) return;
  refuse("data.lang is `{:.60}`, and this model has no such language. {}.", printable(language),
         kUnknownLanguageRemedy);
}

std::string problem_with_languages(const ModelConfig& model, const data::Languages& languages,
                                   const std::string& stand_in, bool may_lack_one,
                                   const std::function<std::string(int64_t index)>& id_of) {
  const Family& family = model.family();
  for (const auto& [language, index] : languages) {
    if (language.empty() && stand_in.empty() && !may_lack_one && family.needs_language()) {
      return fmt::format(
          "the utterance {} has no language, and {} learns with one. Set data.lang, such as "
          "data.lang=en, or give each utterance a `lang`. A store has those only if it was "
          "prepared from a source that had them, by a release that reads them.",
          printable(id_of(index)), family.traits().title);
    }
    if (language.empty() || family.takes_language(language)) continue;
    if (!stand_in.empty()) {
      log::warn("this model lacks the language `{:.60}` of {}, so data.lang={} stands in for it",
                printable(language), printable(id_of(index)), stand_in);
    } else {
      return fmt::format("the utterance {} has the language `{:.60}`, which this model lacks. {}.",
                         printable(id_of(index)), printable(language), kUnknownLanguageRemedy);
    }
  }
  return "";
}

}  // namespace headroom::nn
