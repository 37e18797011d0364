#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "formats/json_file.h"
#include "report/html.h"
#include "report/scale.h"

// Readers for a record's fields. A page shows whatever is there, so a field that is absent or has
// the wrong type is not an error: it reads as NaN, 0 or empty.
namespace headroom::report {

inline const Json& field_in(const Json& record, const char* key) {
  static const Json absent;
  const auto found = record.find(key);
  return found == record.end() ? absent : *found;
}

inline double number_in(const Json& record, const char* key) {
  const Json& value = field_in(record, key);
  return value.is_number() ? value.get<double>() : NAN;
}

inline int64_t count_in(const Json& record, const char* key) {
  const double value = number_in(record, key);
  return std::isnan(value) ? 0 : static_cast<int64_t>(std::clamp(value, 0.0, 0x1p62));
}

inline std::string text_in(const Json& record, const char* key) {
  const Json& value = field_in(record, key);
  return value.is_string() ? value.get<std::string>() : "";
}

inline const Json& list_in(const Json& record, const char* key) {
  static const Json none = Json::array();
  const Json& value = field_in(record, key);
  return value.is_array() ? value : none;
}

inline Html cell_of(const Json& record, const char* key, Unit unit) {
  return Html(format_value(number_in(record, key), unit));
}

}  // namespace headroom::report
