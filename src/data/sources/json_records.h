#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/text_file.h"

namespace headroom::data {

inline constexpr int kMaxRecordDepth = 64;

bool is_nested_too_deeply(std::string_view json);

// Python writes bare NaN and Infinity, which JSON forbids. This rewrites each as a list such as
// ["NaN"], so that the record parses. A field that is read then rejects the list, and any other
// field is ignored as usual.
std::string with_nonfinite_wrapped(std::string_view json);

// Splits a file into records, in bounded memory. It may hold JSON lines, one JSON array, or
// objects of several lines each, as jq prints them.
class JsonRecords {
 public:
  // With `keyed`, the file is one object with a member for each record, as in SpeechBrain's
  // manifests. Each record is then returned as an object with that one member.
  explicit JsonRecords(const fs::path& path, bool keyed = false);

  // Returns the text of the next record and the line where it starts, or nullopt at the end of the
  // file. Refuses a truncated array or multi-line object.
  std::optional<io::Line> next();

 private:
  // Skips white space, and returns the next byte without consuming it.
  int skip_space();
  // Reads on to the end of the value that `record` starts.
  io::Line completed(io::Line record);

  fs::path path_;
  io::TextFile file_;
  char closer_ = 0;  // The bracket that ends the array or object of records, while within it.
  std::optional<bool> is_indented_;  // Whether records span several lines, judged by the first.
};

}  // namespace headroom::data
