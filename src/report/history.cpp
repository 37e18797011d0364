#include "report/history.h"

#include <cerrno>
#include <cstring>
#include <functional>

#include "base/text.h"
#include "io/lease.h"
#include "io/names.h"
#include "io/reader.h"
#include "report/page.h"

namespace headroom::report {
namespace {

constexpr size_t kKeptOfKind = 40;
constexpr size_t kMostKeys = 64;

bool holds(const fs::path& folder, const char* name) {
  return io::look_up(folder / name).has_value();
}

History::State state_of(const fs::path& run) {
  if (holds(run, "finished")) return History::State::kFinished;
  return Lease::seems_held(run / "live") ? History::State::kRunning : History::State::kStopped;
}

// Calls `visit` for each record, and notes bad lines in `history.damage`. A last line without a
// newline may still be being written, so it does not count as bad.
void read_records(History& history, const char* name, const std::function<void(Json&)>& visit) {
  if (!holds(history.folder, name)) return;
  int64_t number = 0;
  int64_t bad = 0;
  int64_t first_bad = 0;
  const auto take = [&](std::string_view line) {
    ++number;
    if (Json record = Json::parse(line, nullptr, false); !std::isnan(number_in(record, "step"))) {
      visit(record);
    } else if (line.ends_with('\n') && !trim(line).empty() && bad++ == 0) {
      first_bad = number;
    }
  };
  try {
    io::for_each_line(history.folder / name, take);
  } catch (const IoError& error) {
    history.damage.push_back(fmt::format("Cannot read {}: {}", name, error.what()));
  }
  if (bad == 0) return;
  history.damage.push_back(fmt::format("{}:{} is damaged, and left out{}.", name, first_bad,
                                       bad > 1 ? ", with " + with_commas(bad - 1) + " more" : ""));
}

void read_validations(History& history) {
  read_records(history, "validation.jsonl", [&](Json& record) {
    history.errors.add(record);
    record.erase("data_fingerprint");
    history.validations.add(record);
  });
}

void read_incidents(History& history) {
  read_records(history, "incidents.jsonl", [&](Json& record) {
    IncidentsOfKind& kind = history.incidents[text_in(record, "kind")];
    ++kind.count;
    ++kind.by_action[text_in(record, "action")];
    kind.newest.push_back(std::move(record));
    if (kind.newest.size() > kKeptOfKind) kind.newest.pop_front();
  });
}

}  // namespace

void Traces::add(const Json& record) {
  const int64_t step = count_in(record, "step");
  for (auto field = record.begin(); field != record.end(); ++field) {
    if (!field->is_number() || field.key() == "step") continue;
    if (by_key.size() < kMostKeys || by_key.contains(field.key()))
      by_key[field.key()].add(step, field->get<double>());
  }
}

const Trace& Traces::operator[](std::string_view key) const {
  static const Trace none;
  const auto found = by_key.find(key);
  return found == by_key.end() ? none : found->second;
}

History::History(const fs::path& run) : folder(run), state(state_of(run)) {
  if (!holds(run, "run.json") && !holds(run, "metrics.jsonl")) {
    refuse(
        "{}: this is no run folder, for it has neither run.json nor metrics.jsonl. Give the "
        "folder that `train` had as --out.",
        run.string());
  }
  read_records(*this, "metrics.jsonl", [&](const Json& record) {
    step = count_in(record, "step");
    metrics.add(record);
    const double seconds = number_in(record, "step_seconds");
    throughput.add(step, number_in(record, "audio_seconds") / seconds, seconds);
  });
  read_validations(*this);
  read_incidents(*this);
  read_records(*this, "saves.jsonl", [&](const Json& record) { saves.add(record); });
  read_records(*this, "samples.jsonl", [&](Json& record) { samples = std::move(record); });
  read_records(*this, "ranks.json", [&](Json& record) { launch = std::move(record); });
  try {
    if (holds(run, "config.yaml")) config = read_file(run / "config.yaml", "the config", kMiB);
  } catch (const Error& error) {
    damage.emplace_back(error.what());
  }
}

}  // namespace headroom::report
