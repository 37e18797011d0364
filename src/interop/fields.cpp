#include "interop/fields.h"

#include "base/error.h"

namespace headroom::interop {
namespace {

std::string text_of(const json& value) {
  return fmt::format("{:.200}", value.dump(-1, ' ', false, json::error_handler_t::replace));
}

std::string unquoted(const json& value) {
  return value.is_string() ? value.get<std::string>() : text_of(value);
}

// Python takes 1 for true, and 1.0 for 1.
bool is_numeric(const json& value) { return value.is_number() || value.is_boolean(); }
bool same(const json& a, const json& b) {
  const auto number = [](const json& value) {
    return value.is_boolean() ? json(value == true ? 1 : 0) : value;
  };
  return number(a) == number(b);
}

}  // namespace

Fields::Fields(const json& object, const fs::path& file, Settings& settings, std::string prefix,
               TrainingNotes* notes)
    : object_(object),
      file_(file.string()),
      prefix_(std::move(prefix)),
      settings_(settings),
      notes_(notes) {
  if (object.is_object()) return;
  refuse("{}: {} is {}, not a section of keys. Restore the file from its source.", file_,
         prefix_.empty() ? "the config" : prefix_.substr(0, prefix_.size() - 1), text_of(object));
}

Fields Fields::section(const char* field) const {
  static const json empty = json::object();
  return {has(field) ? object_.at(field) : empty, file_, settings_, prefix_ + field + ".", notes_};
}

Fields Fields::item(const char* field, size_t index) const {
  return {object_.at(field).at(index), file_, settings_,
          fmt::format("{}{}[{}].", prefix_, field, index), notes_};
}

json Fields::get(const char* field, const json& fallback) const {
  seen_.insert(field);
  const auto found = object_.find(field);
  if (found == object_.end() || found->is_null()) return fallback;
  if (!fallback.is_null() && found->type() != fallback.type() &&
      !(is_numeric(*found) && is_numeric(fallback))) {
    refuse("{}: {}{} is {}, which is no {}. Restore the file from its source.", file_, prefix_,
           field, text_of(*found), fallback.type_name());
  }
  return *found;
}

bool Fields::flag(const char* field, bool fallback) const {
  return !same(get(field, fallback), false);
}

bool Fields::is_null(const char* field) const { return object_.contains(field) && !has(field); }

void Fields::set(const char* key, const json& value, const char* field) const {
  Setting setting{
      .key = key, .is_list = value.is_array(), .origin = file_ + ", " + prefix_ + field};
  for (const json& item : value) setting.values.push_back(unquoted(item));
  settings_.push_back(std::move(setting));
}

void Fields::map(const char* key, const char* field, const json& fallback) const {
  const json value = get(field, fallback);
  set(key, value == "swish" ? "silu" : value, field);
}

void Fields::refuse_value(const char* field, const json& value,
                          std::string_view implemented) const {
  refuse("{}: {}{} is {}, and headroom implements only {}. Use a model that has that.", file_,
         prefix_, field, text_of(value), implemented);
}

void Fields::require(const char* field, const json& supported) const {
  require(field, supported, supported);
}

void Fields::require(const char* field, const json& supported, const json& fallback) const {
  const json value = has(field) ? object_.at(field) : fallback;
  if (!same(value, supported)) refuse_value(field, value, text_of(supported));
}

void Fields::require_to_train(const char* field, const json& neutral, Stage stage) const {
  if (!has(field) || same(object_.at(field), neutral)) return;
  notes_->lacks.push_back(
      {field,
       fmt::format("{}: {}{} is {}, and headroom implements only {}", file_, prefix_, field,
                   text_of(object_.at(field)), text_of(neutral)),
       stage});
}

void Fields::hint(const char* key, const char* field, const json& usual, Stage stage) const {
  if (const json value = get(field, usual); value != usual)
    hint(fmt::format("{}={}", key, unquoted(value)), stage);
}

void Fields::hint(std::string setting, Stage stage) const {
  notes_->hints.push_back({std::move(setting), stage});
}

void Fields::pass_over(std::initializer_list<const char*> fields) const {
  seen_.insert(fields.begin(), fields.end());
}

void Fields::pass_over(bool (*is_idle)(std::string_view field)) const {
  for (const auto& field : object_.items()) {
    if (is_idle(field.key())) seen_.insert(field.key());
  }
}

void Fields::refuse_others() const {
  for (const auto& field : object_.items()) {
    if (!seen_.contains(field.key())) refuse_unknown(field.key());
  }
}

void Fields::refuse_other_sections() const {
  for (const auto& field : object_.items()) {
    if (field.value().is_object() && !seen_.contains(field.key())) refuse_unknown(field.key());
  }
}

void Fields::refuse_unknown(const std::string& field) const {
  refuse(
      "{}: headroom does not implement the option {}{:.200}. Use a model without it or, if it has "
      "no bearing on the model, remove it from the config.",
      file_, prefix_, field);
}

}  // namespace headroom::interop
