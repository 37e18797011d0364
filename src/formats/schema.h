#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/settings.h"

namespace headroom {

// The values that a number may take, both ends included.
struct Range {
  double min = 0;
  double max = 1e15;
};

// An on/off setting that headroom chooses by itself, unless the user sets it.
enum class Switch { kAuto, kOn, kOff };

// Binds config keys to the fields of typed structs, which must outlive it. A struct lists its keys
// once, in a `declare(Schema&)`; parsing, checking and printing all follow from that list.
// A null value puts a key back to what it was when declared.
class Schema {
 public:
  void add(std::string key, bool& field, std::string help);
  void add(std::string key, int& field, Range range, std::string help);
  void add(std::string key, int64_t& field, Range range, std::string help);
  void add(std::string key, double& field, Range range, std::string help);
  void add(std::string key, std::vector<int>& field, Range range, std::string help);
  void add(std::string key, std::vector<double>& field, Range range, std::string help);
  void add(std::string key, std::string& field, std::string help);  // An empty one is unset.
  // Paths are made absolute, from the working directory. An empty one is unset.
  void add(std::string key, fs::path& field, std::string help);
  void add(std::string key, std::vector<fs::path>& field, std::string help);
  // A list of strings that must each pass `accepts`. `expected` describes them in error messages.
  void add(std::string key, std::vector<std::string>& field, bool (*accepts)(const std::string&),
           std::string expected, std::string help);
  // One size with a unit, or a list of them.
  void add_sizes(std::string key, std::vector<int64_t>& field, std::string help);

  void add(std::string key, Switch& field, std::string help) {
    add_choice(std::move(key), field, {"auto", "on", "off"}, std::move(help));
  }

  // `names` spells the enumerators, in their order from 0.
  template <class Enum>
  void add_choice(std::string key, Enum& field, std::vector<std::string> names, std::string help) {
    add_named(
        std::move(key), [&field](int index) { field = static_cast<Enum>(index); },
        [&field] { return static_cast<int>(field); }, std::move(names), std::move(help));
  }

  // Refuses an unknown key, naming the nearest known one, and a value that its key cannot take.
  void apply(const Setting& setting);
  void apply(const Settings& settings);

  // Every key with its present value, in the order of declaration.
  Settings settings() const;

  struct Description {
    std::string key, value, help;
    std::string expected;  // Completes "KEY must be ...".
  };
  std::vector<Description> describe() const;

 private:
  using Values = std::vector<std::string>;
  struct Field {
    std::string key, help;
    std::string expected;  // Completes "KEY must be ...".
    bool is_list;
    // Returns false for a bad value, and then leaves the field unchanged.
    std::function<bool(const Values&)> parse;
    std::function<Values()> print;
    Values initial;
  };

  template <class Value, class Parse, class Print>
  void add_field(Field field, Value& target, Parse parse, Print print);
  void add_named(std::string key, const std::function<void(int)>& set,
                 const std::function<int()>& get, Values names, std::string help);
  [[noreturn]] void refuse_unknown(const Setting& setting) const;

  std::vector<Field> fields_;
};

// The present values of a struct that has `declare(Schema&)`.
template <class Config>
Settings settings_of(Config config) {
  Schema schema;
  config.declare(schema);
  return schema.settings();
}

// `config`, with `settings` applied.
template <class Config>
Config configured(const Settings& settings, Config config = {}) {
  Schema schema;
  config.declare(schema);
  schema.apply(settings);
  return config;
}

}  // namespace headroom
