#include <fmt/chrono.h>

#include "report/page.h"
#include "report/pages.h"
#include "report/sections.h"

namespace headroom::report {
namespace {

Html hardware_of(const Json& launch) {
  const std::string written = fmt::format("As of {:%F %R} UTC.", fmt::gmtime(std::time(nullptr)));
  if (launch.is_null()) return note(written);
  return note(fmt::format("{} parameters, in {} on {} × {}. {}",
                          with_commas(count_in(launch, "parameters")), text_in(launch, "precision"),
                          list_in(launch, "ranks").size(), text_in(launch, "device"), written));
}

Html step_tile(const History& history) {
  const Trace& times = history.metrics["step_seconds"];
  const int64_t last = count_in(history.launch, "last_step");
  if (last <= history.step || history.state == History::State::kFinished) {
    return tile("Steps", with_commas(history.step),
                times.empty() ? "" : "in " + format_value(times.sum(), Unit::kSeconds));
  }
  const double left = times.recent_mean() * static_cast<double>(last - history.step);
  return tile(
      "Steps", with_commas(history.step),
      fmt::format("of {}; {} to go", with_commas(last), format_value(left, Unit::kSeconds)));
}

std::string about_best(const ErrorRates& errors) {
  const int64_t step = count_in(errors.best(), "step");
  if (step == 0) return "before training";
  const double before = wer_in(errors.before());
  return "at step " + with_commas(step) +
         (std::isnan(before) ? "" : "; " + format_value(before, Unit::kShare) + " before training");
}

Html no_gain_warning(const ErrorRates& errors) {
  const int64_t newest = count_in(errors.newest(), "step");
  if (std::isnan(wer_in(errors.before())) || count_in(errors.best(), "step") > 0 || newest == 0 ||
      !are_comparable(errors.before(), errors.newest()))
    return {};
  return warning(fmt::format(
      "No validation has beaten model.init: the WER was {} before training, and is {} at step {}.",
      format_value(wer_in(errors.before()), Unit::kShare),
      format_value(wer_in(errors.newest()), Unit::kShare), with_commas(newest)));
}

Html headlines(const History& history) {
  const Traces& metrics = history.metrics;
  Html all = step_tile(history);
  const auto add = [&](const char* name, double value, Unit unit, const std::string& detail) {
    if (!std::isnan(value)) all += tile(name, format_value(value, unit), detail);
  };
  add("Training loss", metrics["loss"].recent_mean(), Unit::kNumber, "of the last steps");
  add("Best WER", wer_in(history.errors.best()), Unit::kShare, about_best(history.errors));
  add("Throughput", history.throughput.mean(), Unit::kNumber, "audio seconds a second");
  add("Peak memory", metrics["peak_bytes"].maximum(), Unit::kBytes,
      format_value(metrics["planned_bytes"].maximum(), Unit::kBytes) + " planned");
  int64_t incidents = 0;
  for (const auto& entry : history.incidents) incidents += entry.second.count;
  const double skipped = metrics["skipped_seconds"].sum();
  add("Incidents", static_cast<double>(incidents), Unit::kCount,
      skipped > 0 ? format_value(skipped, Unit::kSeconds) + " of audio skipped"
                  : "no audio skipped");
  return tiles(all);
}

Html config_section(const History& history) {
  if (history.config.empty()) return {};
  return Html::of(
      R"(<div class="card"><details><summary>config.yaml</summary><pre>{}</pre></details></div>)",
      history.config);
}

}  // namespace

Html state_badge(const History& history) {
  switch (history.state) {
    case History::State::kFinished: return badge("finished", Tone::kGood);
    case History::State::kRunning: return badge("running", Tone::kBusy);
    case History::State::kStopped: break;
  }
  return badge("not running", Tone::kPlain);
}

std::string run_page(const fs::path& run) {
  const History history(run);
  const std::string name = (fs::absolute(run) / "").lexically_normal().parent_path().filename();
  Html header = Html::of("<h1><bdi>{}</bdi> {}</h1>", name, state_badge(history)) +
                hardware_of(history.launch) + headlines(history) + no_gain_warning(history.errors);
  for (const std::string& damage : history.damage) header += warning(damage);
  if (history.metrics.by_key.empty()) header += warning("No step has been logged yet.");
  return page(name, header,
              {{"Learning", learning_section(history)},
               {"Error rates", error_section(history)},
               {"Speed", speed_section(history)},
               {"Memory", memory_section(history)},
               {"Incidents", incident_section(history)},
               {"Transcripts", transcript_section(history)},
               {"Config", config_section(history)}});
}

}  // namespace headroom::report
