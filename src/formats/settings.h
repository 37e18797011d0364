#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/files.h"

namespace headroom {

// One `dotted.key=value`, from a YAML file or the command line, still as text.
struct Setting {
  std::string key;
  std::vector<std::string> values;  // None for null; one for a scalar; any number for a list.
  bool is_list = false;
  std::string origin;  // "FILE:LINE", or "the command line".
};
using Settings = std::vector<Setting>;

// The leaves of a YAML file, in the file's order.
Settings read_settings(const fs::path& path);

// The value is plain text, unless it starts with `[`, which makes it a YAML list.
Setting parse_override(std::string_view argument);

// Whether a command-line argument has the form `dotted.key=value`.
bool is_override(std::string_view argument);

// YAML that read_settings reads back, nested by the keys' dots.
std::string to_yaml(const Settings& settings);

// The value as a user would type it after `key=`.
std::string value_text(const Setting& setting);

// "key: before -> after" for every key of `after` that has another value in `before`.
std::vector<std::string> differences(const Settings& before, const Settings& after);

}  // namespace headroom
