#pragma once

#include <functional>
#include <unordered_set>

#include "data/sources/field_names.h"
#include "data/sources/source.h"

// What a JSON object and a table's row have in common: they say where an utterance's audio is.
namespace headroom::data {

struct UtteranceRecord {
  const FieldNames& names;
  std::function<std::string(size_t index)> value;  // As it is written; empty if it is absent.
  std::function<std::optional<double>(FieldNames::Role)> time;  // In its own unit.
};

// Sets the entry's audio, whose channel is set already, and its id if it has none. `path` is as it
// is written. It refuses a field that seems to give a span and is not understood.
//
// `files_repeat` says that the source cuts its files into several utterances. Then a span that
// ends shortly before its file does has not been rounded, but leaves the rest to another.
void describe_audio(const Source& source, const UtteranceRecord& record, std::string path,
                    bool files_repeat, Entry& entry);

[[noreturn]] void reject_blank_start();

// Tells from a source's first paths whether they repeat.
class RepeatedFiles {
 public:
  static constexpr int kRecordsStudied = 1000;

  void add(const std::string& path) { found_ |= !path.empty() && !paths_.insert(path).second; }
  bool found() const { return found_; }

 private:
  std::unordered_set<std::string> paths_;
  bool found_ = false;
};

}  // namespace headroom::data
