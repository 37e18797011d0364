#include "report/page.h"
#include "report/sections.h"

namespace headroom::report {
namespace {

std::string about_spans(const Trace& trace) {
  if (trace.stride() == 1) return "";
  return fmt::format(" Means of {} steps, with their range.", with_commas(trace.stride()));
}

Chart curve(const std::string& title, const Trace& trace, const std::string& note, int colour = 0) {
  Chart chart =
      by_step(title, Unit::kNumber, {{title, trace.means(), colour}}, note + about_spans(trace));
  chart.y.spacing = Axis::Spacing::kAutomatic;
  return chart;
}

Html loss_chart(const History& history) {
  Chart chart = curve("Training loss", history.metrics["loss"], "");
  for (const auto& [kind, incidents] : history.incidents) {
    if (kind == "unalignable" || kind == "oversize") continue;  // These recur every epoch.
    for (const Json& incident : incidents.newest) {
      const int64_t step = count_in(incident, "step");
      chart.marks.push_back(
          {static_cast<double>(step), fmt::format("{} at step {}", kind, with_commas(step)), true});
    }
  }
  if (!chart.marks.empty()) chart.note += " Pins mark incidents.";
  return draw(chart);
}

Html rate_chart(const History& history) {
  return draw(by_step("Learning rate", Unit::kNumber, {{"lr", history.metrics["lr"].means(), 2}}));
}

Html scale_chart(const History& history) {
  Chart chart = curve("Loss scale", history.metrics["loss_scale"],
                      "It falls where a gradient overflows fp16.", 3);
  chart.y.spacing = Axis::Spacing::kDoubling;
  return draw(chart);
}

Html pretraining_chart(const std::string& title, const Traces& traces) {
  return draw(by_step(title, Unit::kShare,
                      {{"accuracy", traces["contrastive_accuracy"].means(), 0},
                       {"a guess", traces["chance_accuracy"].means(), Series::kGrey},
                       {"codebook use", traces["codebook_use"].means(), 2}}));
}

Html time_chart(const History& history) {
  double total = 0;
  for (const TimePart& part : kTimeParts) total += history.metrics[part.key].sum();
  if (!(total > 0))
    return draw(
        by_step("Step time", Unit::kSeconds, {{"step", history.metrics["step_seconds"].means()}}));
  Chart chart = by_step("Where a step's time goes", Unit::kSeconds, {},
                        "The ranks' mean. Communication is what compute does not hide; waiting is "
                        "for the slowest rank.");
  int colour = 0;
  for (const TimePart& part : kTimeParts) {
    const Trace& trace = history.metrics[part.key];
    chart.series.push_back({fmt::format("{} {:.1f}%", part.name, 100 * trace.sum() / total),
                            trace.means(), colour++, Series::Style::kArea});
  }
  return draw(chart);
}

}  // namespace

Html learning_section(const History& history) {
  const Traces& validations = history.validations;
  Chart errors = by_step(
      "Validation WER and CER", Unit::kShare,
      {{"WER", history.errors.wer_curve(), 1}, {"CER", history.errors.cer.means(), 4}},
      validations["normalized_wer"].empty() ? ""
                                            : "Normalised. The band is the WER's 95% interval.");
  errors.marks = history.errors.breaks;
  errors.y.spacing = Axis::Spacing::kAutomatic;
  return grid(loss_chart(history) + draw(errors) +
              pretraining_chart("Pre-training", history.metrics) +
              pretraining_chart("Pre-training, in validation", validations) +
              draw(curve("Validation loss", validations["loss"],
                         validations["wer"].empty() ? "" : "The mean of an utterance.", 1)) +
              rate_chart(history) +
              draw(curve("Gradient norm", history.metrics["grad_norm"], "Before clipping.", 4)) +
              scale_chart(history));
}

Html speed_section(const History& history) {
  Html charts =
      grid(draw(by_step(
               "Throughput", Unit::kNumber, {{"audio s/s", history.throughput.means()}},
               "Seconds of audio a second, over all ranks." + about_spans(history.throughput))) +
           time_chart(history));
  const Trace& stalls = history.saves["stall_seconds"];
  if (stalls.empty()) return charts;
  return charts +
         note(fmt::format("Apart from the steps, checkpoints held training up for {} in all.",
                          format_value(stalls.sum(), Unit::kSeconds)));
}

}  // namespace headroom::report
