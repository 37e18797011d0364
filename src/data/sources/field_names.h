#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace headroom::data {

// What the keys of a JSON object, or the columns of a table, stand for.
struct FieldNames {
  enum Role { kPath, kText, kId, kStart, kEnd, kDuration, kChannel, kRoles };
  enum class Unit { kUnstated, kSeconds, kMilliseconds, kSamples };

  struct Field {
    size_t index = 0;
    std::string known_as;  // The usual name, without its unit, case, blanks and punctuation.
    Unit unit = Unit::kUnstated;
    bool is_repeated = false;
  };

  FieldNames() = default;
  explicit FieldNames(std::vector<std::string> written);

  const std::optional<Field>& operator[](Role role) const { return fields[role]; }
  // As it is written. The role must have a field.
  const std::string& name_of(Role role) const {
    return names[fields[role].value_or(Field{}).index];
  }
  bool is(Role role, std::string_view name) const {
    return fields[role].value_or(Field{}).known_as == name;
  }

  std::vector<std::string> names;
  std::array<std::optional<Field>, kRoles> fields;
  std::vector<std::string> others;
  // Of those, the ones that seem to say where the utterance lies, if no known field says so.
  std::vector<size_t> unclear_spans;
  // Those, such as `segment`, that may hold both times of a span, if no known field gives one.
  std::vector<size_t> possible_pairs;
};

}  // namespace headroom::data
