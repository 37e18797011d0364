#include "decode/error_rate.h"
#include "report/alignment.h"
#include "report/page.h"
#include "report/sections.h"

namespace headroom::report {
namespace {

constexpr size_t kMostWords = 1500;

Html marked(const Json& sample) {
  std::vector<std::string> reference = decode::words_of(text_in(sample, "text"));
  std::vector<std::string> hypothesis = decode::words_of(text_in(sample, "hypothesis"));
  const bool is_cut = std::max(reference.size(), hypothesis.size()) > kMostWords;
  for (std::vector<std::string>* words : {&reference, &hypothesis})
    words->resize(std::min(words->size(), kMostWords));
  Html text;
  for (const auto& [wanted, heard] : align(reference, hypothesis)) {
    if (wanted == heard) {
      text += Html(wanted);
    } else {
      if (!heard.empty()) text += Html::of("<del>{}</del>", heard);
      if (!wanted.empty()) text += Html::of("<ins>{}</ins>", wanted);
    }
    text += Html(" ");
  }
  return Html::of(R"(<p dir="auto">{}{}</p>)", text, is_cut ? "…" : "");
}

Html card_of(std::string_view title, const Json& samples) {
  if (samples.empty()) return {};
  std::vector<std::vector<Html>> rows;
  for (const Json& sample : samples) {
    rows.push_back({Html::of(R"(<code class="id">{}</code>)", text_in(sample, "id")),
                    marked(sample), cell_of(sample, "word_errors", Unit::kCount)});
  }
  return card(title, table({"Utterance", "Transcript", "Errors "}, rows), true);
}

}  // namespace

Html transcript_section(const History& history) {
  const Json& samples = history.samples;
  if (samples.is_null()) return note("None: they come from validation, on data.valid.");
  return Html::of(
             R"(<p class="note">From the validation of step {}. The model's )"
             R"(<del>wrong or extra</del> words, and the <ins>right or missed</ins> ones.</p>)",
             with_commas(count_in(samples, "step"))) +
         grid(card_of("From across the data", list_in(samples, "spread")) +
              card_of("With the most errors", list_in(samples, "worst")));
}

}  // namespace headroom::report
