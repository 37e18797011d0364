#include "data/sources/field_names.h"

#include <algorithm>

#include "base/text.h"
#include "base/unicode.h"

namespace headroom::data {
namespace {

using Unit = FieldNames::Unit;

// For each role, the names that toolkits and corpora use; the first that a record has is taken.
// They are compared without case, blanks and punctuation.
const std::array<std::vector<std::string_view>, FieldNames::kRoles> kNames = {{
    {"audiofilepath", "audiofilename", "audiopath", "audiofile", "wavfilename", "wavpath",
     "wavfile", "path", "filepath", "filename", "file", "wav", "audio"},
    {"text", "sentence", "transcript", "transcription", "normalizedtext", "wrd", "words", "srctext",
     "tgttext", "txt"},
    {"id", "uttid", "utteranceid", "key"},
    {"offset", "start", "starttime", "begin", "begintime"},
    {"end", "endtime", "stop", "stoptime"},
    {"duration"},
    {"channelselector", "channel"},
}};

constexpr std::string_view kPunctuation = " _-.()[]#*:";

std::string bare_name(const std::string& name) {
  std::string letters = ascii_lower(normalize_text(name));
  std::erase_if(letters, [](char c) { return kPunctuation.find(c) != std::string::npos; });
  return letters;
}

// Returns the unit if `bare` is `name` or, for a time, `name` followed by a unit. Otherwise returns
// nullopt.
std::optional<Unit> unit_in(std::string_view bare, std::string_view name, FieldNames::Role role) {
  if (!bare.starts_with(name)) return std::nullopt;
  const std::string_view unit = bare.substr(name.size());
  if (unit.empty()) return Unit::kUnstated;
  if (role < FieldNames::kStart || role > FieldNames::kDuration) return std::nullopt;
  if (unit == "s" || unit == "sec" || unit == "secs" || unit == "seconds") return Unit::kSeconds;
  if (unit == "ms" || unit == "milliseconds") return Unit::kMilliseconds;
  if (role != FieldNames::kDuration && (unit == "sample" || unit == "samples"))
    return Unit::kSamples;
  return std::nullopt;
}

std::optional<FieldNames::Field> field_for(FieldNames::Role role,
                                           const std::vector<std::string>& bare) {
  const auto scale = [](Unit unit) { return unit == Unit::kUnstated ? Unit::kSeconds : unit; };
  for (const std::string_view known : kNames[role]) {
    std::optional<FieldNames::Field> field;
    for (size_t index = 0; index < bare.size(); ++index) {
      const auto unit = unit_in(bare[index], known, role);
      if (unit && field) field->is_repeated |= scale(*unit) == scale(field->unit);
      if (unit && !field) field = {index, std::string(known), *unit};
    }
    if (field) return field;
  }
  return std::nullopt;
}

// Whether a name such as seg_start or startFrame contains one of `words` as a whole word.
bool has_word(const std::string& name, std::initializer_list<std::string_view> words) {
  std::string spaced = " ";
  for (size_t i = 0; i < name.size(); ++i) {
    const auto letter = static_cast<unsigned char>(name[i]);
    if (i > 0 && std::isupper(letter) != 0 &&
        std::islower(static_cast<unsigned char>(name[i - 1])) != 0)
      spaced += ' ';
    spaced += std::isalpha(letter) != 0 ? static_cast<char>(std::tolower(letter)) : ' ';
  }
  spaced += ' ';
  return std::ranges::any_of(words, [&](std::string_view word) {
    return spaced.find(" " + std::string(word) + " ") != std::string::npos;
  });
}

}  // namespace

FieldNames::FieldNames(std::vector<std::string> written) : names(std::move(written)) {
  std::vector<std::string> bare(names.size());
  std::ranges::transform(names, bare.begin(), bare_name);
  std::vector<bool> is_known(names.size());
  for (int role = 0; role < kRoles; ++role) {
    const std::optional<Field> field = field_for(static_cast<Role>(role), bare);
    if (field) is_known[field->index] = true;
    fields[role] = field;
  }
  for (const std::string_view known : {"lang", "language", "locale", "sourcelang"}) {
    const auto found = std::ranges::find(bare, known);
    if (!language && found != bare.end()) language = found - bare.begin();
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (is_known[i] || bare[i].empty()) continue;
    others.push_back(names[i]);
    // Fields such as NeMo's source_audio_offset say where a clip was once cut from, so they are not
    // a span of this file.
    if (has_word(names[i], {"source", "orig", "original"})) continue;
    const bool is_start = has_word(names[i], {"start", "begin", "onset", "offset"});
    const bool is_end = has_word(names[i], {"end", "stop"});
    const bool is_length =
        has_word(names[i], {"dur", "duration", "length", "len", "samples", "frames"});
    const bool is_from = bare[i] == "from" && std::ranges::count(bare, "to") > 0;
    const bool lacks_end = !fields[kEnd] && !fields[kDuration];
    const bool is_second_start = is_start && is(kStart, "offset");
    if (((is_start || is_from) && !fields[kStart]) || (is_end && lacks_end) ||
        (is_length && fields[kStart] && lacks_end) ||
        (is_second_start && fields[kEnd] && !fields[kDuration]))
      unclear_spans.push_back(i);
    if (!fields[kStart] && !fields[kEnd] &&
        has_word(names[i],
                 {"segment", "span", "interval", "time", "times", "timestamp", "timestamps"}))
      possible_pairs.push_back(i);
    // If a record has `offset` and `duration`, a further start and end only say where the clip was
    // once cut from.
    if (is_second_start && fields[kDuration]) fields[kEnd].reset();
  }
}

}  // namespace headroom::data
