#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "io/text_file.h"

namespace headroom::data {

// A line such as Kaldi's and LibriSpeech's: an id, blanks, and the rest.
struct KeyedLine {
  explicit KeyedLine(io::Line whole);

  io::Line line;
  std::string key, value;
};

// Looks up lines by their ids. As long as both the file and the requests are sorted, as in a valid
// Kaldi folder, it streams the file. Otherwise it loads the whole file into memory.
class KeyedFile {
 public:
  // Refuses a file in which an id repeats.
  explicit KeyedFile(fs::path path);

  const fs::path& path() const { return path_; }
  // Returns null if no line has this id. The pointer is valid until the next call.
  const KeyedLine* find(const std::string& key);

 private:
  void load();

  fs::path path_;
  std::optional<io::TextFile> stream_;
  std::optional<KeyedLine> current_;
  std::string last_asked_;
  std::unordered_map<std::string, KeyedLine> loaded_;
};

using ValuesByKey = std::unordered_map<std::string, std::string>;
ValuesByKey values_by_key(const fs::path& path);

// Returns nullopt at the end of the file. Skips blank lines.
std::optional<KeyedLine> next_keyed_line(io::TextFile& file);

}  // namespace headroom::data
