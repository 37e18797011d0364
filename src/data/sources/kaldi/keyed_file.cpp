#include "data/sources/kaldi/keyed_file.h"

#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"

namespace headroom::data {
namespace {

bool ascends_strictly(const fs::path& path) {
  io::TextFile file(path);
  std::string previous;
  while (auto line = next_keyed_line(file)) {
    if (line->key <= previous) return false;
    previous = std::move(line->key);
  }
  return true;
}

}  // namespace

KeyedLine::KeyedLine(io::Line whole) : line(std::move(whole)) {
  const std::string_view text = trim(line.text);
  size_t blank = std::min(text.find_first_of(" \t"), text.size()), after = blank;
  for (const std::string_view space : {"\u00A0", "\u3000"}) {  // No-break and ideographic spaces.
    if (const size_t at = text.substr(0, blank).find(space); at > 0 && at < blank) {
      blank = at;
      after = at + space.size();
    }
  }
  key = to_nfc(std::string(text.substr(0, blank)));
  value = trim(text.substr(after));
}

std::optional<KeyedLine> next_keyed_line(io::TextFile& file) {
  std::optional<io::Line> line = file.next_filled_line();
  return line ? std::optional<KeyedLine>(std::move(*line)) : std::nullopt;
}

ValuesByKey values_by_key(const fs::path& path) {
  const KeyedFile without_repeats(path);
  ValuesByKey values;
  for (io::TextFile file(path); auto line = next_keyed_line(file);) values[line->key] = line->value;
  return values;
}

KeyedFile::KeyedFile(fs::path path) : path_(std::move(path)) {
  if (ascends_strictly(path_)) {
    current_ = next_keyed_line(stream_.emplace(path_));
  } else {
    load();
  }
}

const KeyedLine* KeyedFile::find(const std::string& key) {
  if (stream_ && key < last_asked_) load();
  if (!stream_) {
    const auto found = loaded_.find(key);
    return found == loaded_.end() ? nullptr : &found->second;
  }
  last_asked_ = key;
  while (current_ && current_->key < key) current_ = next_keyed_line(*stream_);
  return current_ && current_->key == key ? &*current_ : nullptr;
}

void KeyedFile::load() {
  stream_.reset();
  io::TextFile file(path_);
  while (const auto line = next_keyed_line(file)) {
    if (const auto [first, is_new] = loaded_.emplace(line->key, *line); !is_new) {
      refuse(
          "{}:{}: the id `{:.100}` is on line {} too, so the files cannot be matched by it. Remove "
          "or rename one.",
          path_.string(), line->line.number, normalize_text(line->key), first->second.line.number);
    }
  }
}

}  // namespace headroom::data
