#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/text_file.h"

namespace headroom::data {

inline constexpr int kMaxRecordDepth = 64;

bool is_nested_too_deeply(std::string_view json);

// Python writes NaN and Infinity bare, which JSON forbids. This gives each as a list of its name,
// which is right for no field, and harmless in those that are not read.
std::string with_nonfinite_wrapped(std::string_view json);

// Splits a file into records, in bounded memory. It may hold JSON lines, one JSON array, or
// objects of several lines each, as jq prints them.
class JsonRecords {
 public:
  // With `keyed`, it is one object with a member for each record, as SpeechBrain's are. Each record
  // is then given as an object with that one member.
  explicit JsonRecords(const fs::path& path, bool keyed = false);

  // The text of one value, with the line where it starts; nothing at the end.
  // Refuses an array, or an object of several lines, that is cut short.
  std::optional<io::Line> next();

 private:
  // Gives the first other byte, without taking it.
  int skip_space();
  // Reads on to the end of the value that `record` starts.
  io::Line completed(io::Line record);

  fs::path path_;
  io::TextFile file_;
  char closer_ = 0;  // The bracket that ends the array or object of records, while within it.
  std::optional<bool> is_indented_;  // The first record tells.
};

}  // namespace headroom::data
