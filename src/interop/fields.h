#pragma once

#include <initializer_list>
#include <set>
#include <string>

#include "formats/json.h"
#include "formats/settings.h"
#include "interop/training_notes.h"

namespace headroom::interop {

using nlohmann::json;

// Turns the fields of another toolkit's config into settings, so that they are checked like a
// user's. A field that is left out has that toolkit's default, which the caller gives.
class Fields {
 public:
  using Stage = TrainingNotes::Stage;

  // Messages name a field as `prefix` and its key. The arguments must outlive this.
  Fields(const json& object, const fs::path& file, Settings& settings, std::string prefix = "",
         TrainingNotes* notes = nullptr);
  // A section that is missing or null is treated as empty.
  Fields section(const char* field) const;
  Fields item(const char* field, size_t index) const;

  bool has(const char* field) const { return !get(field, nullptr).is_null(); }
  // Returns `fallback` if the field is missing or null. Refuses a value of another kind (number,
  // text or list) than `fallback`.
  json get(const char* field, const json& fallback) const;
  bool flag(const char* field, bool fallback) const;
  // For a field whose null does not mean the default.
  bool is_null(const char* field) const;

  void set(const char* key, const json& value, const char* field) const;
  void map(const char* key, const char* field, const json& fallback) const;

  [[noreturn]] void refuse_value(const char* field, const json& value,
                                 std::string_view implemented) const;
  // Refuses any value but `supported`. That is also the field's default, unless a `fallback` is
  // given.
  void require(const char* field, const json& supported) const;
  void require(const char* field, const json& supported, const json& fallback) const;
  // The next three need `notes`. This one is for a field that changes only how the model trains,
  // and for which headroom implements only the value `neutral`.
  void require_to_train(const char* field, const json& neutral, Stage stage = Stage::kAny) const;
  // For a field that the run's own `key` replaces. A hint is recorded unless the field's value is
  // `usual`, which is that key's default.
  void hint(const char* key, const char* field, const json& usual, Stage stage = Stage::kAny) const;
  void hint(std::string setting, Stage stage = Stage::kAny) const;
  // Accepts and ignores fields that change neither the model's outputs nor its gradients.
  void pass_over(std::initializer_list<const char*> fields) const;
  void pass_over(bool (*is_idle)(std::string_view field)) const;
  // Refuses any field that none of the functions above has been called for.
  void refuse_others() const;
  void refuse_other_sections() const;

 private:
  [[noreturn]] void refuse_unknown(const std::string& field) const;

  const json& object_;
  std::string file_, prefix_;
  Settings& settings_;
  TrainingNotes* notes_;
  mutable std::set<std::string> seen_;
};

}  // namespace headroom::interop
