#include "train/records/tensorboard.h"

#include <cmath>
#include <deque>
#include <map>
#include <optional>

#include "base/log.h"
#include "formats/event_file.h"
#include "io/names.h"

namespace headroom::train {
namespace {

using tensorboard::Values;
using Kind = TensorBoard::Kind;
using Position = std::pair<int64_t, Kind>;  // Events are in this order.

constexpr const char* kEventFolder = "tensorboard";
constexpr std::string_view kPrefix = "events.out.tfevents.", kSuffix = ".headroom";
constexpr std::string_view kValidationGroup = "validation/";

// Nothing for an event that holds no numbers.
std::optional<Position> position_of(const tensorboard::Event& event) {
  if (!event.values) return std::nullopt;
  const bool validates = std::ranges::any_of(*event.values, [](const tensorboard::Value& value) {
    return value.tag.starts_with(kValidationGroup);
  });
  return Position{event.step, validates ? Kind::kValidation : Kind::kStep};
}

// Truncates a file at its first event that is incomplete or beyond `last_step`. Returns the
// position of the last event that remains.
std::optional<Position> cut_after(const fs::path& path, int64_t last_step) {
  io::Cursor file(io::ByteRange(path, "missing file"));
  std::optional<Position> newest;
  int64_t kept = 0;
  while (const std::optional<tensorboard::Event> event = tensorboard::read_event(file)) {
    const std::optional<Position> position = position_of(*event);
    if (position && position->first > last_step) break;
    if (position) newest = position;
    kept = file.position();
  }
  const io::Journal cut(path, kept, io::Patience::kBrief);
  return newest;
}

// The event files, by launch number. Their names have that number and not a time, because
// TensorBoard reads files in name order and the clocks of a cluster's nodes need not agree.
std::map<int64_t, fs::path> files_in(const fs::path& folder) {
  std::map<int64_t, fs::path> files;
  for (const fs::path& path : io::list(folder)) {
    const std::string name = path.filename();
    if (name.starts_with(kPrefix) && name.ends_with(kSuffix))
      files[leading_integer(name.substr(kPrefix.size()))] = path;
  }
  return files;
}

std::string_view group_of(Kind kind, std::string_view key) {
  if (kind == Kind::kValidation) return kValidationGroup;
  if (key.ends_with("_bytes") || key == "micro_batches") return "memory/";
  const bool is_audio = key == "audio_seconds" || key == "skipped_seconds";
  return key.ends_with("_seconds") && !is_audio ? "time/" : "train/";
}

// Skips a value that is not a finite number.
void add_scalar(const std::string& tag, const Json& value, Values& values) {
  if (value.is_number() && std::isfinite(value.get<double>()))
    values.push_back({tag, value.get<float>()});
}

// Null if there is none, as in a line that is damaged.
Json member_of(const Json& record, const char* key) {
  return record.contains(key) ? record[key] : Json();
}

// The lines are indented, which makes them literal text in Markdown.
std::string confusion_lines(const Json& confusions) {
  std::string lines;
  for (const Json& each : confusions) {
    lines +=
        fmt::format("    {:>6}  {} -> {}\n", to_text(member_of(each, "count")),
                    to_text(member_of(each, "reference")), to_text(member_of(each, "hypothesis")));
  }
  return lines;
}

// What a validation, or one of its sets, has under `normalized`.
void add_normalized(const std::string& group, const Json& score, Values& values) {
  const Json normalized = member_of(score, "normalized");
  add_scalar(group + "normalized_cer", member_of(normalized, "cer"), values);
  for (const char* key : {"substitutions", "deletions", "insertions"})
    add_scalar(group + key, member_of(normalized, key), values);
  if (const Json ends = member_of(normalized, "wer_interval");
      ends.is_array() && ends.size() == 2) {
    add_scalar(group + "normalized_wer_low", ends[0], values);
    add_scalar(group + "normalized_wer_high", ends[1], values);
  }
  const std::string confusions = confusion_lines(member_of(normalized, "confusions"));
  if (!confusions.empty()) values.push_back({group + "confusions", confusions});
}

void add_set(const Json& set, Values& values) {
  const Json name = member_of(set, "name");
  if (!name.is_string()) return;
  const std::string group = fmt::format("{}{}/", kValidationGroup, name.get<std::string>());
  for (const auto& [key, value] : set.items()) add_scalar(group + key, value, values);
  add_normalized(group, set, values);
}

}  // namespace

TensorBoard::TensorBoard(fs::path run, int64_t last_step) : run_(std::move(run)) {
  try {
    start(last_step);
  } catch (const std::runtime_error& error) {
    give_up(error);
  }
}

void TensorBoard::start(int64_t last_step) {
  const fs::path folder = run_ / kEventFolder;
  make_folder(folder);
  const std::map<int64_t, fs::path> files = files_in(folder);
  std::optional<Position> kept;
  for (auto file = files.rbegin(); file != files.rend() && !kept; ++file)
    kept = cut_after(file->second, last_step);
  const Position newest = kept.value_or(Position{-1, Kind::kValidation});

  const int64_t launch = files.empty() ? 1 : files.rbegin()->first + 1;
  file_.emplace(folder / fmt::format("{}{:010}{}", kPrefix, launch, kSuffix), 0,
                io::Patience::kBrief);
  file_->append(tensorboard::file_header());
  file_->append(tensorboard::restart_record(newest.first + 1));
  catch_up(newest, last_step);
}

void TensorBoard::finish(int64_t last_step) {
  if (std::exchange(disk_has_failed_, false)) start(last_step);
  if (file_) file_->sync(io::Patience::kFull);
}

void TensorBoard::catch_up(Position newest, int64_t last_step) {
  const auto step_of = [](const Json& record) { return record.value("step", int64_t{0}); };
  std::deque<Json> validations;
  run::for_each_record(run_ / "validation.jsonl", [&](const Json& record) {
    if (Position{step_of(record), Kind::kValidation} > newest) validations.push_back(record);
  });
  const auto add_validations_before = [&](int64_t step) {
    for (; !validations.empty() && step_of(validations.front()) < step; validations.pop_front())
      write_record(Kind::kValidation, validations.front());
  };
  if (newest.first < last_step) {
    run::for_each_record(run_ / "metrics.jsonl", [&](const Json& record) {
      if (step_of(record) <= newest.first) return;
      add_validations_before(step_of(record));
      write_record(Kind::kStep, record);
    });
  }
  add_validations_before(last_step + 1);
}

void TensorBoard::add(Kind kind, const Json& record) {
  try {
    write_record(kind, record);
  } catch (const IoError& error) {
    give_up(error);
  }
}

void TensorBoard::write_record(Kind kind, const Json& record) {
  if (!file_) return;
  Values values;
  const auto add_value = [&](std::string_view key, const Json& value) {
    add_scalar(fmt::format("{}{}", group_of(kind, key), key), value, values);
  };
  for (const auto& [key, value] : record.items()) {
    if (key != "step" && key != "data_fingerprint") add_value(key, value);
  }
  if (const double seconds = record.value("step_seconds", 0.0); seconds > 0)
    add_value("audio_seconds_per_second", record.value("audio_seconds", 0.0) / seconds);
  add_normalized(std::string(kValidationGroup), record, values);
  if (const Json sets = member_of(record, "sets"); sets.size() > 1) {
    for (const Json& set : sets) add_set(set, values);
  }
  file_->append(tensorboard::summary_record(record.value("step", int64_t{0}), values));
}

void TensorBoard::give_up(const std::exception& error) {
  log::warn(
      "cannot keep {} up to date: {} TensorBoard will lack these steps until the run ends or is "
      "started again",
      (run_ / kEventFolder).string(), error.what());
  disk_has_failed_ = status_of(error) == ExitStatus::kFault;
  file_.reset();
}

}  // namespace headroom::train
