#include "infer/jobs/manifest_lines.h"

#include <cmath>

#include "data/sources/field_names.h"
#include "io/names.h"

namespace headroom::infer {
namespace {

using data::FieldNames;

// Without those of the transcript, the id and, if it is `moved`, of the audio's place.
Json other_fields(const data::Entry& entry, bool moved) {
  Json fields = Json::parse(entry.record.empty() ? "{}" : entry.record, nullptr, false);
  if (!fields.is_object()) return Json::object();
  std::vector<std::string> keys;
  for (const auto& field : fields.items()) keys.push_back(field.key());
  const FieldNames names(keys);
  for (int role = 0; role < FieldNames::kRoles; ++role) {
    const bool is_replaced = moved || role == FieldNames::kText || role == FieldNames::kId;
    if (is_replaced && names.fields.at(role)) fields.erase(names.name_of(FieldNames::Role(role)));
  }
  // These would take precedence over what replaces them.
  fields.erase("text_filepath");
  if (moved) fields.erase("audio_filename");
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
  if (pieces && !file) {
    reject("audio in no file",
           "a manifest cannot point to a piece of this audio, which is no plain file. Save it as "
           "one.");
  }
  const Json others = other_fields(entry, file.has_value());
  const double offset = file ? read.offset : 0;
  const fs::path path =
      file ? io::resolved(fs::absolute(file->path).parent_path()) / file->path.filename() : "";
  std::string lines;
  for (size_t i = 0; i < passages.size(); ++i) {
    const Passage& passage = passages[i];
    Json line;
    if (file) {
      line["audio_filepath"] = path.string();
      if (pieces || offset > 0 || entry.has_offset)
        line["offset"] = rounded(offset + passage.start, 7);
      if (file->channel) line["channel"] = *file->channel;
    }
    if (file || others.empty()) line["duration"] = rounded(passage.end - passage.start, 7);
    line["id"] = pieces ? fmt::format("{}-{:04}", entry.id, i) : entry.id;
    line["text"] = text_of(passage.words);
    line.update(passage.fields);
    for (const auto& field : others.items()) {
      if (field.key() != "words" && !line.contains(field.key())) line[field.key()] = field.value();
    }
    line["words"] = words_json(passage.words, offset);
    lines += to_text(line) + "\n";
  }
  return lines;
}

}  // namespace headroom::infer
