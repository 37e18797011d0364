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
    // The standard name that it matched, in lower case and without a unit, blanks or punctuation.
    std::string known_as;
    Unit unit = Unit::kUnstated;
    bool is_repeated = false;
  };

  FieldNames() = default;
  explicit FieldNames(std::vector<std::string> written);

  const std::optional<Field>& operator[](Role role) const { return fields[role]; }
  // The field's name as the source spells it. The role must have a field.
  const std::string& name_of(Role role) const {
    return names[fields[role].value_or(Field{}).index];
  }
  bool is(Role role, std::string_view name) const {
    return fields[role].value_or(Field{}).known_as == name;
  }

  std::vector<std::string> names;
  std::array<std::optional<Field>, kRoles> fields;
  std::vector<std::string> others;
  // The index of the field with the language. Only some models read it, so it is no Role, whose
  // field a source must get right.
  std::optional<size_t> language;
  // Indices in `names` of unrecognised fields that seem to give a time of the span which no
  // recognised field gives.
  std::vector<size_t> unclear_spans;
  // Indices in `names` of unrecognised fields, such as `segment`, that may hold both times of a
  // span. Empty if a recognised field gives the start or the end.
  std::vector<size_t> possible_pairs;
};

}  // namespace headroom::data
