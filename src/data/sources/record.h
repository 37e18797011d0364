#pragma once

#include <functional>
#include <unordered_set>

#include "data/sources/field_names.h"
#include "data/sources/source.h"

// A common view of a JSON object and a table's row, for the fields that locate an utterance's
// audio.
namespace headroom::data {

struct UtteranceRecord {
  const FieldNames& names;
  // A field's text as the source has it, or an empty string if the field is absent.
  std::function<std::string(size_t index)> value;
  // A time field's value, in the unit that the source uses.
  std::function<std::optional<double>(FieldNames::Role)> time;
};

// Sets the entry's audio span, except for the channel, which the caller has set. Also sets the id
// if the entry has none. `path` is as the source spells it. Refuses a field that seems to give a
// span but is not understood.
//
// `files_repeat` says that the source cuts its files into several utterances. A span of whole
// seconds that ends shortly before its file does is then taken literally, and not as rounded.
void describe_audio(const Source& source, const UtteranceRecord& record, std::string path,
                    bool files_repeat, Entry& entry);

[[noreturn]] void reject_blank_start();

// Detects whether any audio file occurs twice among a source's first records.
class RepeatedFiles {
 public:
  static constexpr int kRecordsStudied = 1000;

  void add(const std::string& path) { found_ |= !path.empty() && !paths_.insert(path).second; }
  bool found() const { return found_; }

 private:
  std::unordered_set<std::string> paths_;
  bool found_ = false;
};

// The text of a file that holds one transcript. Throws a BadInput if it is no such file.
std::string read_transcript(const fs::path& path);

}  // namespace headroom::data
