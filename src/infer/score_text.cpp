#include "infer/score_text.h"

#include <algorithm>

#include <cmath>
#include "base/unicode.h"

namespace headroom::infer {
namespace {

constexpr size_t kPrintedConfusions = 10;

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string kinds_of_error(const scoring::ErrorCounts& counts) {
  return fmt::format("{}, {}, {}", counted(counts.substitutions, "substitution"),
                     counted(counts.deletions, "deletion"),
                     counted(counts.insertions, "insertion"));
}

std::string loss_text(const Score& score) {
  return std::isnan(score.loss()) ? "unknown" : fmt::format("{:.4f}", score.loss());
}

// Empty if there is none.
std::string interval_text(const scoring::Tally& errors) {
  const auto interval = errors.wer_interval();
  return interval ? percent(interval->first) + " to " + percent(interval->second) : "";
}

std::string table_of_sets(const SetScores& scores) {
  size_t width = 3;
  for (const std::string& name : scores.names()) width = std::max(width, code_points(name).size());
  constexpr std::string_view kRow =
      "{1:<{0}} {2:>8} {3:>19} {4:>8} {5:>6} {6:>6} {7:>6} {8:>8} {9:>8}\n";
  std::string table = fmt::format(kRow, width, "Set", "WER", "95% interval", "Words", "Sub", "Del",
                                  "Ins", "CER", "Raw WER");
  for (size_t i = 0; i < scores.sets().size(); ++i) {
    const scoring::Tally& errors = scores.sets()[i].errors;
    const scoring::ErrorCounts& counts = errors.normalized;
    table +=
        fmt::format(kRow, width, scores.names()[i], percent(counts.wer()), interval_text(errors),
                    counts.words, counts.substitutions, counts.deletions, counts.insertions,
                    percent(counts.cer()), percent(errors.raw.wer()));
  }
  return table;
}

std::string list_of_confusions(const scoring::Tally& errors) {
  std::string list = "Commonest errors (reference -> hypothesis):\n";
  for (const auto& [pair, count] : errors.commonest_confusions(kPrintedConfusions)) {
    list += fmt::format("{:>6}  {} -> {}\n", count, pair.wanted.empty() ? "(none)" : pair.wanted,
                        pair.heard.empty() ? "(none)" : pair.heard);
  }
  return list;
}

std::string validation_line(const Score& score, const nn::Model& model) {
  std::string metrics;
  for (const auto& [name, mean] : score.sums.metrics.means(model.metric_names()))
    metrics += fmt::format(", {} {:.4f}", name, mean);
  if (!model.config.transcribes()) return fmt::format("loss {}{}", loss_text(score), metrics);
  const scoring::ErrorCounts& counts = score.errors.normalized;
  const std::string interval = interval_text(score.errors);
  return fmt::format("WER {}, CER {}, loss {}{}; {} in {}{}", percent(counts.wer()),
                     percent(counts.cer()), loss_text(score), metrics, kinds_of_error(counts),
                     counted(counts.words, "word"),
                     interval.empty() ? "" : "; 95% interval " + interval);
}

}  // namespace

std::string percent(std::optional<double> rate) {
  return rate ? fmt::format("{:.2f}%", 100 * *rate) : "none";
}

std::string score_report(const SetScores& scores, scoring::Normalize how, int64_t skipped) {
  const Score total = scores.total();
  const scoring::Tally& errors = total.errors;
  const scoring::ErrorCounts& counts = errors.normalized;
  std::string text =
      fmt::format("WER {} ({} errors in {} words), CER {}, loss {}, {} utterances{}\n  {}",
                  percent(counts.wer()), counts.word_errors(), counts.words, percent(counts.cer()),
                  loss_text(total), total.sums.utterances,
                  skipped > 0 ? fmt::format(", {} skipped", skipped) : "", kinds_of_error(counts));
  if (const std::string interval = interval_text(errors); !interval.empty())
    text += "; 95% interval " + interval;
  text += "\n";
  if (how != scoring::Normalize::kNone) {
    text += fmt::format(
        "  With score.normalize={}; the raw rates are {} of words and {} of characters\n",
        scoring::name_of(how), percent(errors.raw.wer()), percent(errors.raw.cer()));
  }
  if (counts.unspaced_words > 0) {
    text += fmt::format("  {} of the words are single characters, of a script without spaces\n",
                        counts.unspaced_words);
  }
  if (scores.sets().size() > 1) text += "\n" + table_of_sets(scores);
  if (!errors.confusions.empty()) text += "\n" + list_of_confusions(errors);
  return text;
}

std::vector<std::string> validation_lines(const SetScores& scores, const nn::Model& model) {
  std::vector<std::string> lines = {"validation " + validation_line(scores.total(), model)};
  for (size_t i = 0; scores.sets().size() > 1 && i < scores.sets().size(); ++i)
    lines.push_back(
        fmt::format("  {}: {}", scores.names()[i], validation_line(scores.sets()[i], model)));
  return lines;
}

}  // namespace headroom::infer
