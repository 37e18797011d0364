#include "train/tensorboard.h"

#include <bit>
#include <boost/crc.hpp>
#include <chrono>
#include <cmath>
#include <cstring>
#include <deque>
#include <map>
#include <optional>

#include "base/io/names.h"
#include "base/log.h"
#include "base/protobuf.h"
#include "data/cursor.h"

namespace headroom::train {
namespace {

using Kind = TensorBoard::Kind;
using Position = std::pair<int64_t, Kind>;  // Events are in this order.

// The numbers of the fields of TensorFlow's messages.
constexpr size_t kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5, kSessionLog = 7;
constexpr size_t kValue = 1;                                              // Of a summary.
constexpr size_t kTag = 1, kSimpleValue = 2, kTensor = 8, kMetadata = 9;  // Of a value.
constexpr size_t kDataType = 1, kStringType = 7, kStrings = 8;  // Of a tensor; its type for text.
constexpr size_t kPluginData = 1, kPluginName = 1;  // Of metadata; of its data for a plugin.
constexpr size_t kStatus = 1, kStart = 1;           // Of a session log; its status for a start.

constexpr const char* kEventFolder = "tensorboard";
constexpr std::string_view kPrefix = "events.out.tfevents.", kSuffix = ".headroom";
constexpr std::string_view kValidationGroup = "validation/";

// The bytes, followed by their CRC-32C, masked as TFRecord has it.
std::string with_checksum(std::string_view bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  const uint32_t masked = std::rotr(static_cast<uint32_t>(crc.checksum()), 15) + 0xA282EAD8;
  return std::string(bytes) + protobuf::fixed(masked);
}

std::optional<std::string> read_checked(data::Cursor& file, size_t bytes) {
  std::string text(bytes + sizeof(uint32_t), '\0');
  if (file.read(text.data(), std::ssize(text)) < std::ssize(text) ||
      with_checksum(text.substr(0, bytes)) != text)
    return std::nullopt;
  return text.substr(0, bytes);
}

std::optional<std::string> read_event(data::Cursor& file) {
  const std::optional<std::string> header = read_checked(file, sizeof(uint64_t));
  if (!header) return std::nullopt;
  uint64_t length = 0;
  std::memcpy(&length, header->data(), sizeof length);
  return length < 16 * kMiB ? read_checked(file, length) : std::nullopt;
}

// Nothing for an event that holds no numbers.
std::optional<Position> position_of(std::string_view event) {
  int64_t step = 0;
  for (const protobuf::Field& field : protobuf::fields_of(event)) {
    if (field.field == kStep) step = static_cast<int64_t>(field.number);
    if (field.field != kSummary) continue;
    const bool validates = field.bytes.find(kValidationGroup) != std::string_view::npos;
    return Position{step, validates ? Kind::kValidation : Kind::kStep};
  }
  return std::nullopt;
}

// Cuts a file at its first event that is torn or beyond `last_step`. Gives the last that stays.
std::optional<Position> cut_after(const fs::path& path, int64_t last_step) {
  data::Cursor file(data::ByteRange(path, "missing file"));
  std::optional<Position> newest;
  int64_t kept = 0;
  while (const std::optional<std::string> event = read_event(file)) {
    const std::optional<Position> position = position_of(*event);
    if (position && position->first > last_step) break;
    if (position) newest = position;
    kept = file.position();
  }
  const io::Journal cut(path, kept, io::Patience::kBrief);
  return newest;
}

// By the launch's number. TensorBoard reads files in the order of their names, and the clocks of a
// cluster's nodes need not agree.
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

// These give values of a summary. This one gives none for what is no finite number.
std::string scalar_value(const std::string& tag, const Json& value) {
  if (!value.is_number() || !std::isfinite(value.get<double>())) return "";
  return protobuf::bytes_field(kValue, protobuf::bytes_field(kTag, tag) +
                                           protobuf::float_field(kSimpleValue, value.get<float>()));
}

std::string text_value(const std::string& tag, std::string_view markdown) {
  using protobuf::bytes_field;
  const std::string tensor =
      protobuf::number_field(kDataType, kStringType) + bytes_field(kStrings, markdown);
  const std::string metadata = bytes_field(kPluginData, bytes_field(kPluginName, "text"));
  return bytes_field(kValue, bytes_field(kTag, tag) + bytes_field(kTensor, tensor) +
                                 bytes_field(kMetadata, metadata));
}

// Null if there is none, as in a line that is damaged.
Json member_of(const Json& record, const char* key) {
  return record.contains(key) ? record[key] : Json();
}

// The lines are indented, which makes them literal text in Markdown.
std::string confusion_lines(const Json& confusions) {
  std::string lines;
  for (const Json& each : confusions) {
    lines += fmt::format("    {:>6}  {} -> {}\n", checkpoint::to_text(member_of(each, "count")),
                         checkpoint::to_text(member_of(each, "reference")),
                         checkpoint::to_text(member_of(each, "hypothesis")));
  }
  return lines;
}

// What a validation, or one of its sets, has under `normalized`.
std::string normalized_values(const std::string& group, const Json& score) {
  const Json normalized = member_of(score, "normalized");
  std::string values = scalar_value(group + "normalized_cer", member_of(normalized, "cer"));
  for (const char* key : {"substitutions", "deletions", "insertions"})
    values += scalar_value(group + key, member_of(normalized, key));
  if (const Json ends = member_of(normalized, "wer_interval");
      ends.is_array() && ends.size() == 2) {
    values += scalar_value(group + "normalized_wer_low", ends[0]) +
              scalar_value(group + "normalized_wer_high", ends[1]);
  }
  const std::string confusions = confusion_lines(member_of(normalized, "confusions"));
  return confusions.empty() ? values : values + text_value(group + "confusions", confusions);
}

std::string values_of_set(const Json& set) {
  const Json name = member_of(set, "name");
  if (!name.is_string()) return "";
  const std::string group = fmt::format("{}{}/", kValidationGroup, name.get<std::string>());
  std::string values;
  for (const auto& [key, value] : set.items()) values += scalar_value(group + key, value);
  return values + normalized_values(group, set);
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
  write_event(0, protobuf::bytes_field(kFileVersion, "brain.Event:2"));
  // This tells a TensorBoard that is running to forget what it has read from this step on.
  write_event(newest.first + 1,
              protobuf::bytes_field(kSessionLog, protobuf::number_field(kStatus, kStart)));
  catch_up(newest, last_step);
}

void TensorBoard::finish(int64_t last_step) {
  if (std::exchange(disk_has_failed_, false)) start(last_step);
  if (file_) file_->sync(io::Patience::kFull);
}

void TensorBoard::catch_up(Position newest, int64_t last_step) {
  const auto step_of = [](const Json& record) { return record.value("step", int64_t{0}); };
  std::deque<Json> validations;
  for_each_record(run_ / "validation.jsonl", [&](const Json& record) {
    if (Position{step_of(record), Kind::kValidation} > newest) validations.push_back(record);
  });
  const auto add_validations_before = [&](int64_t step) {
    for (; !validations.empty() && step_of(validations.front()) < step; validations.pop_front())
      write_record(Kind::kValidation, validations.front());
  };
  if (newest.first < last_step) {
    for_each_record(run_ / "metrics.jsonl", [&](const Json& record) {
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
  const auto value_of = [&](std::string_view key, const Json& value) {
    return scalar_value(fmt::format("{}{}", group_of(kind, key), key), value);
  };
  std::string values;
  for (const auto& [key, value] : record.items()) {
    if (key != "step" && key != "data_fingerprint") values += value_of(key, value);
  }
  if (const double seconds = record.value("step_seconds", 0.0); seconds > 0)
    values += value_of("audio_seconds_per_second", record.value("audio_seconds", 0.0) / seconds);
  values += normalized_values(std::string(kValidationGroup), record);
  if (const Json sets = member_of(record, "sets"); sets.size() > 1) {
    for (const Json& set : sets) values += values_of_set(set);
  }
  write_event(record.value("step", int64_t{0}), protobuf::bytes_field(kSummary, values));
}

void TensorBoard::write_event(int64_t step, std::string_view payload) {
  if (!file_) return;
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  std::string event =
      protobuf::double_field(kWallTime, now.count()) + protobuf::number_field(kStep, step);
  event += payload;
  file_->append(with_checksum(protobuf::fixed(uint64_t{event.size()})) + with_checksum(event));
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
