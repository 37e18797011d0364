#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/text_file.h"

namespace headroom::data {

// The fields of a JSON object in a manifest. Null counts as absent, the case of a key does not
// matter, and numbers may be quoted. Whatever is wrong is thrown as a BadInput.
class Fields {
 public:
  explicit Fields(const io::Line& record);

  std::string as_json() const;
  std::vector<std::string> keys() const;
  // The keys with null values, which keys() leaves out.
  std::vector<std::string> null_keys() const;
  bool is_object(std::string_view key) const;
  bool is_text(std::string_view key) const;
  // Text without its quotes, and any other value as JSON. Empty if absent.
  std::string as_written(std::string_view key) const;
  bool has(std::string_view key) const { return find(key) != nullptr; }

  // A JSON number is returned as its text.
  std::optional<std::string> text(std::string_view key) const;
  // `expected` completes "Make it ...", for a value outside the bounds. "" counts as absent.
  std::optional<double> number(std::string_view key, double lowest, double highest,
                               std::string_view expected) const;
  std::optional<double> seconds(std::string_view key) const;
  // One channel's number, or a list of them. Empty if absent.
  std::vector<int> channels(std::string_view key) const;
  // Python's truth value: false if the field is absent, false, 0 or empty.
  bool is_true(std::string_view key) const;
  std::optional<Fields> object(std::string_view key) const;
  std::vector<Fields> objects(std::string_view key) const;

  [[noreturn]] void reject_value(std::string_view key, std::string_view expected) const;

 private:
  explicit Fields(std::shared_ptr<const nlohmann::json> object) : object_(std::move(object)) {}
  const nlohmann::json* find(std::string_view key) const;

  std::shared_ptr<const nlohmann::json> object_;
};

[[noreturn]] void reject_as_absent(std::string_view key);

template <class Value>
Value required(std::optional<Value> value, std::string_view key) {
  if (!value) reject_as_absent(key);
  return std::move(*value);
}

}  // namespace headroom::data
