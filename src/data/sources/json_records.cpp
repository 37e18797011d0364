#include "data/sources/json_records.h"

#include "base/error.h"
#include "base/text.h"

namespace headroom::data {
namespace {

// Follows the brackets of JSON text, a byte at a time.
class Nesting {
 public:
  void advance(int byte) {
    if (escaped_) {
      escaped_ = false;
    } else if (in_string_) {
      escaped_ = byte == '\\';
      in_string_ = byte != '"' && byte != '\n';
    } else {
      in_string_ = byte == '"';
      depth_ += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
    }
  }
  int64_t depth() const { return depth_; }
  bool in_string() const { return in_string_; }
  bool is_outermost() const { return depth_ <= 0 && !in_string_; }

 private:
  int64_t depth_ = 0;
  bool in_string_ = false, escaped_ = false;
};

}  // namespace

bool is_nested_too_deeply(std::string_view json) {
  Nesting nesting;
  for (const char byte : json) {
    nesting.advance(byte);
    if (nesting.depth() > kMaxRecordDepth) return true;
  }
  return false;
}

std::string with_nonfinite_wrapped(std::string_view json) {
  std::string wrapped;
  Nesting nesting;
  while (!json.empty()) {
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (nesting.in_string() || !json.starts_with(word)) continue;
      wrapped += fmt::format(R"(["{}"])", word);
      json.remove_prefix(word.size());
    }
    if (json.empty()) break;
    nesting.advance(json.front());
    wrapped += json.front();
    json.remove_prefix(1);
  }
  return wrapped;
}

JsonRecords::JsonRecords(const fs::path& path, bool keyed) : path_(path), file_(path) {
  if (skip_space() != (keyed ? '{' : '[')) return;
  file_.get();
  closer_ = keyed ? '}' : ']';
}

int JsonRecords::skip_space() {
  while (file_.peek() == ' ' || file_.peek() == '\t' || file_.peek() == '\n') file_.get();
  return file_.peek();
}

std::optional<io::Line> JsonRecords::next() {
  if (closer_ != 0 && skip_space() == closer_) {
    file_.get();
    closer_ = 0;
  }
  if (closer_ != 0) {
    io::Line record = completed({.number = file_.line()});
    if (closer_ == '}') record.text = "{" + record.text + "}";
    return record;
  }
  std::optional<io::Line> line = file_.next_filled_line();
  if (!line) return line;
  const bool opens_object = trim(line->text) == "{";
  if (!is_indented_) is_indented_ = opens_object;
  if (opens_object && *is_indented_) return completed(std::move(*line));
  // Drop the trailing comma that remains when the brackets of an array were removed.
  if (trim(line->text).ends_with("},")) line->text.resize(line->text.rfind(','));
  return line;
}

io::Line JsonRecords::completed(io::Line record) {
  Nesting nesting;
  for (const char byte : record.text) nesting.advance(byte);
  const auto ends_before = [&](int byte) {
    return nesting.is_outermost() && (closer_ == 0 || byte == ',' || byte == closer_);
  };
  while (!ends_before(file_.peek())) {
    const int byte = file_.get();
    if (byte == EOF) {
      refuse(
          "{}:{}: the file ends within a JSON {}, so it may be truncated. Copy it again, or write "
          "one JSON object a line.",
          path_.string(), record.number, closer_ == ']' ? "array" : "object");
    }
    nesting.advance(byte);
    record.too_long |= std::ssize(record.text) >= io::kMaxLineBytes;
    if (!record.too_long) record.text += static_cast<char>(byte);
  }
  if (file_.peek() == ',') file_.get();
  return record;
}

}  // namespace headroom::data
