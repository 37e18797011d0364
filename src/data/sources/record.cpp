#include "data/sources/record.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/unicode.h"
#include "base/units.h"
#include "data/sources/audio_place.h"
#include "io/retry.h"
#include "io/text_file.h"

namespace headroom::data {
namespace {

using enum FieldNames::Role;
using Unit = FieldNames::Unit;

constexpr double kWholeSecondTolerance = 1;

bool is_whole(double number) { return number == std::floor(number); }

Unit unit_of(const FieldNames& names, FieldNames::Role role) {
  return names[role].value_or(FieldNames::Field{}).unit;
}

// Whether the value is a number, with or without a unit, or a clock time such as 1:23. Dates and
// flags do not count, since they cannot be positions in a recording.
bool may_be_time(std::string_view value) {
  value = trim(value);
  for (const std::string_view unit : {"ms", "sec", "s"}) {
    if (value.ends_with(unit)) value.remove_suffix(unit.size());
  }
  return parse_number(value) || (value.find_first_of("0123456789") != std::string::npos &&
                                 value.find_first_not_of("0123456789.,: ") == std::string::npos);
}

// Whether the value looks like a span: two times in brackets, or an object with a start.
bool may_be_pair(std::string_view value) {
  if (value.starts_with('{')) {
    return std::ranges::any_of(std::array{"start", "begin", "offset"}, [&](const char* word) {
      return value.find(word) != std::string::npos;
    });
  }
  return (value.starts_with('[') || value.starts_with('(')) &&
         std::ranges::count(value, ',') == 1 && may_be_time(value.substr(1, value.size() - 2));
}

[[noreturn]] void refuse_as_unclear(const std::string& name) {
  refuse(
      "`{:.100}` seems to say where the utterance lies in its file, but not in a way that is "
      "known. Call the times `start` and `end`, in seconds, or add _ms or _sample to those names. "
      "If it means something else, rename it, or add `offset` and `duration`.",
      name);
}

void refuse_unclear_spans(const UtteranceRecord& record) {
  for (const size_t index : record.names.unclear_spans) {
    if (may_be_time(record.value(index))) refuse_as_unclear(record.names.names[index]);
  }
  for (const size_t index : record.names.possible_pairs) {
    if (may_be_pair(record.value(index))) refuse_as_unclear(record.names.names[index]);
  }
}

void describe_span(const UtteranceRecord& record, bool files_repeat, Entry& entry) {
  const FieldNames& names = record.names;
  const auto time = [&](FieldNames::Role role) -> std::optional<double> {
    const std::optional<double> number = names[role] ? record.time(role) : std::nullopt;
    if (number && unit_of(names, role) == Unit::kMilliseconds) return *number / 1000;
    return number;
  };
  const std::optional<double> start = time(kStart), end = time(kEnd);
  const double first = start.value_or(0), duration = time(kDuration).value_or(0);
  AudioSpan& span = entry.audio;
  entry.has_offset = start || end;
  if (names[kStart] && !start && end) reject_blank_start();
  if (end && *end <= first)
    reject("bad field", "a span from {} to {} does not go forward. Correct it.", first, *end);
  const bool agrees = !end || std::abs(duration - (*end - first)) <= kEndToleranceSeconds;

  const bool starts_in_samples = unit_of(names, kStart) == Unit::kSamples;
  const bool ends_in_samples = unit_of(names, kEnd) == Unit::kSamples;
  if (start && end && starts_in_samples != ends_in_samples)
    reject("bad field", "the start and the end are in different units. Give both in seconds.");
  // SpeechBrain's `start` and `stop` count samples, and other tools' count seconds.
  const bool may_count_samples = end && names.is(kEnd, "stop") &&
                                 unit_of(names, kEnd) == Unit::kUnstated && is_whole(first) &&
                                 is_whole(*end) && !agrees;
  if ((start && starts_in_samples) || (end && ends_in_samples) || may_count_samples) {
    span.samples = {samples_in(first, 1), end ? samples_in(*end - first, 1) : 0,
                    may_count_samples && duration == 0};
    span.duration = duration;
    return;
  }

  if (duration > 0 && !agrees) {
    reject("bad field",
           "a span from {} to {} does not last as long as its duration. Give all the times in "
           "seconds.",
           first, end.value_or(0));
  }
  span.offset = first;
  span.duration = end ? *end - first : duration;
  span.exact = span.must_fit = end.has_value();
  span.may_be_cut_out = start && !names.is(kStart, "offset");
  if (!end && is_whole(duration) && !(start && files_repeat))
    span.tolerance = kWholeSecondTolerance;
}

// SpeechBrain's paths start with a placeholder for the corpus's folder.
std::string without_placeholder(const std::string& path) {
  for (const std::string_view root :
       {"{data_root}/", "$data_root/", "{data_folder}/", "$data_folder/"}) {
    if (path.starts_with(root)) return path.substr(root.size());
  }
  return path;
}

}  // namespace

void reject_blank_start() {
  reject("bad field", "the span has an end, but its start is blank. Give the start, even if 0.");
}

void describe_audio(const Source& source, const UtteranceRecord& record, std::string path,
                    bool files_repeat, Entry& entry) {
  require_plain_path(path);
  refuse_unclear_spans(record);
  path = without_placeholder(path);
  std::optional<FilePart> part = file_part_in(path);
  if (part && source.can_find(path)) part.reset();
  entry.audio.path = part ? part->file : path;
  describe_span(record, files_repeat, entry);
  if (entry.id.empty())
    entry.id = default_id(entry.audio) + (part ? fmt::format(":{}", part->start) : "");
  if (part) in_part_of_file(source, part->file, part->start, part->size).attach_to(entry);
}

std::string read_transcript(const fs::path& path) {
  std::string text;
  try {
    io::TextFile file(path);
    while (file.peek() != EOF && std::ssize(text) <= io::kMaxLineBytes) {
      text += static_cast<char>(file.get());
    }
  } catch (const IoError&) {
    throw;
  } catch (const Error& error) {
    reject("bad transcript file", "{}", error.what());
  }
  if (std::ssize(text) > io::kMaxLineBytes || !is_utf8(text)) {
    reject("bad transcript file", "{} must be UTF-8 text of at most {}. Check the file.",
           path.string(), format_bytes(io::kMaxLineBytes));
  }
  return text;
}

}  // namespace headroom::data
