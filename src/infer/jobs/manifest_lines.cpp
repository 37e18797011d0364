#include "infer/jobs/manifest_lines.h"

#include <cmath>

#include "data/sources/field_names.h"
#include "io/names.h"

namespace headroom::infer {
namespace {

using data::FieldNames;

// Removes the field that the source reads in this role, and returns it.
std::optional<std::pair<std::string, Json>> take_field(Json& fields, FieldNames::Role role) {
  std::vector<std::string> keys;
  for (const auto& field : fields.items()) keys.push_back(field.key());
  const FieldNames names(keys);
  if (!names[role]) return std::nullopt;
  std::pair taken(names.name_of(role), fields[names.name_of(role)]);
  fields.erase(taken.first);
  return taken;
}

// Without those that a new line replaces, and those that an earlier job has left about the old
// text.
Json other_fields(const data::Entry& entry, bool pieces) {
  using enum FieldNames::Role;
  Json fields = Json::parse(entry.record.empty() ? "{}" : entry.record, nullptr, false);
  if (!fields.is_object()) return Json::object();
  for (const char* key : {"words", "confidence", "score", "unspoken", "text_filepath"})
    fields.erase(key);
  take_field(fields, kId);
  // No form of the whole transcript belongs to a piece.
  while (take_field(fields, kText) && pieces) fields.erase("original_text");
  if (!entry.is_in_own_file()) return fields;
  const bool has_two_starts =
      fields.contains("offset") && (fields.contains("start") || fields.contains("start_time"));
  for (const auto role : {kPath, kStart, kDuration, kChannel}) take_field(fields, role);
  if (!has_two_starts) take_field(fields, kEnd);
  fields.erase("audio_filename");
  // Further times refer to some other recording. Under such a name, no reader takes them for this
  // span's.
  for (const auto role : {kStart, kEnd}) {
    while (const auto field = take_field(fields, role))
      fields["source_" + field->first] = field->second;
  }
  return fields;
}

Json words_json(const std::vector<Word>& words, double offset) {
  Json all = Json::array();
  for (const Word& word : words) {
    all.push_back({{"word", word.text},
                   {"start", rounded(offset + word.start, 3)},
                   {"end", rounded(offset + word.end, 3)},
                   {"confidence", rounded(word.confidence, 4)}});
  }
  return all;
}

}  // namespace

double rounded(double value, int decimals) {
  const double scale = std::pow(10, decimals);
  return std::round(value * scale) / scale;
}

std::string manifest_lines(const data::ReadEntry& read, const std::vector<Passage>& passages,
                           bool pieces) {
  const data::Entry& entry = read.entry;
  const std::optional<data::AudioSpan> file = entry.in_own_file();
  const Json others = other_fields(entry, pieces);
  const std::string channel = file && file->channel ? fmt::format("-c{}", *file->channel) : "";
  const double offset = file ? read.offset : 0;
  const fs::path path =
      file ? io::resolved(fs::absolute(file->path).parent_path()) / file->path.filename() : "";
  std::string lines;
  for (size_t i = 0; i < passages.size(); ++i) {
    const Passage& passage = passages[i];
    Json line;
    if (file) {
      line["audio_filepath"] = path.string();
      if (pieces || offset > 0 || entry.has_offset || file->exact) {
        line["offset"] = rounded(offset + passage.start, 7);
        // A duration alone is taken to be rounded, and a span that nearly reaches the file's end
        // then grows.
        line["end"] = rounded(offset + passage.end, 7);
      }
      if (file->channel) line["channel"] = *file->channel;
    }
    if (file || others.empty()) line["duration"] = rounded(passage.end - passage.start, 7);
    line["id"] = pieces ? fmt::format("{}{}-{:04}", entry.id, channel, i) : entry.id;
    line["text"] = text_of(passage.words);
    line.update(passage.fields);
    for (const auto& field : others.items()) {
      if (field.key() == "original_text" || !line.contains(field.key()))
        line[field.key()] = field.value();
    }
    line["words"] = words_json(passage.words, offset);
    lines += to_text(line) + "\n";
  }
  return lines;
}

}  // namespace headroom::infer
