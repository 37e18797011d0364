#include "infer/scoring/edits.h"
#include "infer/scoring/normalizer.h"
#include "infer/scoring/scripts.h"
#include "report/page.h"
#include "report/sections.h"

namespace headroom::report {
namespace {

constexpr size_t kMostWords = 1500;

Html marked(const Json& sample, scoring::Normalize how) {
  const scoring::ComparedWords words(text_in(sample, "text"), text_in(sample, "hypothesis"), how);
  std::vector<scoring::WordPair> pairs = scoring::align(words.reference, words.hypothesis);
  const bool is_cut = pairs.size() > kMostWords;
  if (is_cut) pairs.resize(kMostWords);
  Html text;
  std::string last;
  for (const auto& [wanted, heard] : pairs) {
    const std::string& word = wanted.empty() ? heard : wanted;
    if (!last.empty() && (how == scoring::Normalize::kNone || scoring::needs_space(last, word)))
      text += Html(" ");
    last = word;
    if (wanted == heard) {
      text += Html(wanted);
    } else {
      if (!heard.empty()) text += Html::of("<del>{}</del>", heard);
      if (!wanted.empty()) text += Html::of("<ins>{}</ins>", wanted);
    }
  }
  return Html::of(R"(<p dir="auto">{}{}</p>)", text, is_cut ? " …" : "");
}

Html card_of(std::string_view title, const Json& samples, scoring::Normalize how) {
  if (samples.empty()) return {};
  const char* errors = how == scoring::Normalize::kNone ? "word_errors" : "normalized_word_errors";
  std::vector<std::vector<Html>> rows;
  for (const Json& sample : samples) {
    rows.push_back({Html::of(R"(<code class="id">{}</code>)", text_in(sample, "id")),
                    marked(sample, how), cell_of(sample, errors, Unit::kCount)});
  }
  return card(title, table({"Utterance", "Transcript", "Errors "}, rows), true);
}

}  // namespace

Html transcript_section(const History& history) {
  const Json& samples = history.samples;
  if (samples.is_null()) return note("None: they come from validation, on data.valid.");
  const scoring::Normalize how = scoring::normalize_named(text_in(samples, "normalize"));
  return Html::of(
             R"(<p class="note">From the validation of step {}{}. The model's )"
             R"(<del>wrong or extra</del> words, and the <ins>right or missed</ins> ones.</p>)",
             with_commas(count_in(samples, "step")),
             how == scoring::Normalize::kNone ? "" : ", as normalised") +
         grid(card_of("From across the data", list_in(samples, "spread"), how) +
              card_of("With the most errors", list_in(samples, "worst"), how));
}

}  // namespace headroom::report
