#include "data/sources/fields.h"

#include <algorithm>
#include <cmath>

#include "base/bad_input.h"
#include "base/text.h"
#include "base/unicode.h"
#include "data/sources/json_records.h"
#include "formats/json.h"

namespace headroom::data {
namespace {

using Json = nlohmann::json;

// The text around a byte, fit to print.
std::string excerpt(std::string_view text, size_t byte) {
  constexpr size_t kEachSide = 16;
  const size_t start = std::min(byte - std::min(byte, kEachSide), text.size());
  return normalize_text(text.substr(start, 2 * kEachSide));
}

Json parse_object(const io::Line& record) {
  constexpr std::string_view kAdvice =
      R"(Write one object a line, such as {"audio_filepath": "a.wav", "text": "hello"}.)";
  record.check();
  if (is_nested_too_deeply(record.text)) {
    reject("bad JSON", "values may be nested {} deep. Flatten this line.", kMaxRecordDepth);
  }
  const bool is_python = record.text.find("NaN") != std::string::npos ||
                         record.text.find("Infinity") != std::string::npos;
  const std::string text = is_python ? with_nonfinite_wrapped(record.text) : record.text;
  try {
    Json value = Json::parse(text);
    if (!value.is_object()) reject("bad JSON", "this is not a JSON object. {}", kAdvice);
    return value;
  } catch (const Json::parse_error& error) {
    reject("bad JSON", "this is not valid JSON, near `{}`. {}", excerpt(text, error.byte), kAdvice);
  } catch (const Json::out_of_range&) {
    reject("bad JSON", "a number here is too large. Correct it.");
  }
}

std::optional<double> number_of(const Json& value) {
  if (value.is_number()) return value.get<double>();
  return value.is_string() ? parse_number(value.get_ref<const std::string&>()) : std::nullopt;
}

bool is_blank(const Json& value) {
  return value.is_string() && trim(value.get_ref<const std::string&>()).empty();
}

}  // namespace

Fields::Fields(const io::Line& record) : object_(std::make_shared<Json>(parse_object(record))) {}

const Json* Fields::find(std::string_view key) const {
  const Json* found = nullptr;
  for (const auto& [written, value] : object_->get_ref<const Json::object_t&>()) {
    if (written.size() < key.size() || value.is_null()) continue;
    if (written == key) return &value;
    const std::string_view bare = trim(written);
    if (bare.size() == key.size() && ascii_lower(bare) == key) found = &value;
  }
  return found;
}

std::string Fields::as_json() const { return object_->dump(); }

std::vector<std::string> Fields::keys() const {
  std::vector<std::string> keys;
  for (const auto& [key, value] : object_->get_ref<const Json::object_t&>()) {
    if (!value.is_null()) keys.push_back(key);
  }
  return keys;
}

std::vector<std::string> Fields::null_keys() const {
  std::vector<std::string> keys;
  for (const auto& [key, value] : object_->get_ref<const Json::object_t&>()) {
    if (value.is_null()) keys.push_back(key);
  }
  return keys;
}

bool Fields::is_object(std::string_view key) const {
  const Json* value = find(key);
  return value != nullptr && value->is_object();
}

bool Fields::is_text(std::string_view key) const {
  const Json* value = find(key);
  return value != nullptr && value->is_string();
}

std::string Fields::as_written(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return "";
  return value->is_string() ? value->get<std::string>() : value->dump(-1, ' ', true);
}

std::optional<std::string> Fields::text(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (value->is_number()) return value->dump();
  if (!value->is_string()) reject_value(key, "text in quotes");
  return value->get<std::string>();
}

std::optional<double> Fields::number(std::string_view key, double lowest, double highest,
                                     std::string_view expected) const {
  const Json* value = find(key);
  if (value == nullptr || is_blank(*value)) return std::nullopt;
  const std::optional<double> parsed = number_of(*value);
  if (!parsed || *parsed < lowest || *parsed > highest) reject_value(key, expected);
  return parsed;
}

std::optional<double> Fields::seconds(std::string_view key) const {
  return number(key, 0, INFINITY, "a number of seconds, 0 or more, such as 1.5");
}

std::vector<int> Fields::channels(std::string_view key) const {
  constexpr int kMostChannels = 1024;
  const Json* value = find(key);
  std::vector<int> numbers;
  if (value == nullptr || is_blank(*value)) return numbers;
  for (const Json& item : *value) {  // Iterating over a JSON scalar yields the scalar itself.
    const double number = number_of(item).value_or(-1);
    if (value->is_object() || number < 0 || number >= kMostChannels ||
        number != std::floor(number) || std::count(numbers.begin(), numbers.end(), number) > 0) {
      reject_value(key, "a channel's number, counting from 0");
    }
    numbers.push_back(static_cast<int>(number));
  }
  return numbers;
}

bool Fields::is_true(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return false;
  if (value->is_string()) return !value->get_ref<const std::string&>().empty();
  if (value->is_number()) return value->get<double>() != 0;
  return value->is_boolean() ? value->get<bool>() : !value->empty();
}

std::optional<Fields> Fields::object(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_object()) reject_value(key, "an object");
  return Fields(std::shared_ptr<const Json>(object_, value));
}

std::vector<Fields> Fields::objects(std::string_view key) const {
  const Json* list = find(key);
  std::vector<Fields> items;
  if (list == nullptr) return items;
  for (const Json& item : *list) {
    if (!list->is_array() || !item.is_object()) reject_value(key, "a list of objects");
    items.push_back(Fields(std::shared_ptr<const Json>(object_, &item)));
  }
  return items;
}

void Fields::reject_value(std::string_view key, std::string_view expected) const {
  const Json* value = find(key);
  std::string shown = value != nullptr ? value->dump(-1, ' ', true) : "absent";
  if (shown == R"(["NaN"])" || shown.ends_with(R"(Infinity"])")) {
    shown = shown.substr(2, shown.size() - 4);
  }
  reject("bad field", "`{}` is {:.60}. Make it {}.", key, shown, expected);
}

void reject_as_absent(std::string_view key) {
  reject("bad field", "there is no `{}`. Add it.", key);
}

}  // namespace headroom::data
