#include "cli/arguments.h"

#include <boost/program_options/parsers.hpp>
#include <boost/program_options/variables_map.hpp>
#include <sstream>

#include "cli/shipped.h"
#include "io/names.h"

namespace headroom::cli {

Arguments::Arguments(std::string usage, std::string about)
    : usage_(std::move(usage)), about_(std::move(about)) {
  flags()("help,h", "Show this help");
}

bool Arguments::parse(const comm::World& world, const Words& words, size_t fewest, size_t most) {
  const auto wants_help = [](const std::string& word) { return word == "--help" || word == "-h"; };
  if (std::any_of(words.begin(), words.end(), wants_help)) {
    if (world.leads()) print_help();
    return false;
  }
  world.together([&] {
    const auto misuse = [&](std::string_view cause) {
      refuse("{}. Usage: headroom {}", cause, usage_);
    };
    try {
      // Flags cannot be abbreviated, because an abbreviation could become ambiguous when a flag is
      // added.
      namespace style = options::command_line_style;
      const options::parsed_options parsed =
          options::command_line_parser(words)
              .options(flags_)
              .style(style::default_style & ~style::allow_guessing)
              .run();
      options::variables_map values;
      options::store(parsed, values);
      options::notify(values);
      for (const std::string& word :
           options::collect_unrecognized(parsed.options, options::include_positional)) {
        (is_override(word) && !io::look_up(word) ? overrides_ : operands_).push_back(word);
      }
    } catch (const options::error& error) {
      misuse(error.what());
    }
    if (operands_.size() < fewest) misuse("too few arguments");
    if (operands_.size() > most) {
      misuse(
          fmt::format("cannot use `{}`; a setting is key=value, with no spaces", operands_[most]));
    }
  });
  return true;
}

fs::path Arguments::config_file() const {
  return find_config(operands_.empty() ? "" : operands_.front());
}

void Arguments::print_help() const {
  std::ostringstream flags_text;
  flags_text << flags_;
  fmt::print("Usage: headroom {}\n\n{}\n\n{}", usage_, about_, flags_text.str());
  if (!keys_) return;
  fmt::print("\nKeys, with their defaults:\n");
  for (const Schema::Description& key : keys_()) {
    const bool is_choice = key.expected.starts_with("one of");
    fmt::print("  {:<44} {}{}\n", key.key + "=" + key.value, key.help,
               is_choice ? " (" + key.expected + ")" : "");
  }
}

}  // namespace headroom::cli
