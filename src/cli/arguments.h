#pragma once

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/value_semantic.hpp>
#include <functional>
#include <string>
#include <vector>

#include "comm/world.h"
#include "formats/schema.h"

namespace headroom::cli {

namespace options = boost::program_options;

using Words = std::vector<std::string>;
using Keys = std::vector<Schema::Description>;

template <class Config>
Keys keys_of() {
  Config config;
  Schema schema;
  config.declare(schema);
  return schema.describe();
}

// A numeric flag that refuses values outside its range. The field's current value is the default,
// if it is in range.
template <class Number>
options::typed_value<Number>* bounded(Number& field, const char* flag, Number least, Number most) {
  auto* value = options::value(&field)->value_name("N")->notifier([=](Number given) {
    if (given >= least && given <= most) return;
    refuse("--{} is {}. Give from {} to {}.", flag, given, least, most);
  });
  return field >= least ? value->default_value(field) : value;
}

// A command's flags and words.
class Arguments {
 public:
  // `usage` follows "headroom "; `about` says what it does, with an example.
  Arguments(std::string usage, std::string about);

  options::options_description_easy_init flags() { return flags_.add_options(); }
  // Lists a config's keys in the help.
  template <class Config>
  void show_keys() {
    keys_ = keys_of<Config>;
  }

  // Collective. Returns false if it printed the help instead. Refuses fewer operands than `fewest`
  // or more than `most`.
  bool parse(const comm::World& world, const Words& words, size_t fewest, size_t most);

  const Words& operands() const { return operands_; }
  // The config that the first operand names, by its path or by the name of a shipped config. It is
  // empty if there is no operand.
  fs::path config_file() const;
  const Words& overrides() const { return overrides_; }
  template <class Config>
  Config config() const {
    Settings settings(overrides_.size());
    std::transform(overrides_.begin(), overrides_.end(), settings.begin(), parse_override);
    return configured<Config>(settings);
  }

 private:
  void print_help() const;

  std::string usage_, about_;
  options::options_description flags_{"Flags"};
  std::function<Keys()> keys_;
  Words operands_, overrides_;
};

}  // namespace headroom::cli
