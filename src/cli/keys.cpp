#include <algorithm>

#include "cli/commands.h"
#include "infer/inference.h"
#include "train/setup/config.h"

namespace headroom::cli {
namespace {

constexpr std::string_view kIntroduction = R"(# Config keys

Every key, with its default. `headroom keys` prints this page from the code; to bring it up to date:
`build/headroom keys > docs/keys.md`. [Training](training.md#configs) says how to give keys.

`train`, `plan`, `submit`, `prepare` and `bench step`, `io` and `scaling` take all but those of the last sections.
)";

std::string as_cell(std::string_view text) {
  std::string cell;
  for (const char c : text) {
    if (std::string_view("|*<[").find(c) != std::string_view::npos) cell += '\\';
    cell += c;
  }
  return cell;
}

void print_table(const std::string& title, const Keys& keys) {
  if (keys.empty()) return;
  fmt::print("\n## {}\n\n| Key | Default | Meaning | Takes |\n|---|---|---|---|\n", title);
  for (const Schema::Description& key : keys) {
    const bool unset = key.value == "null" || key.value == "[]";
    fmt::print("| `{}` | {} | {} | {} |\n", key.key, unset ? "" : "`" + key.value + "`",
               as_cell(key.help), as_cell(key.expected));
  }
}

void print_reference() {
  fmt::print("{}", kIntroduction);
  Keys listed = keys_of<train::Config>();
  std::vector<std::pair<std::string, Keys>> sections;
  for (const Schema::Description& key : listed) {
    const size_t dot = key.key.find('.');
    const std::string name = dot == std::string::npos ? "Top level" : key.key.substr(0, dot);
    const auto section = std::find_if(sections.begin(), sections.end(),
                                      [&](const auto& each) { return each.first == name; });
    (section == sections.end() ? sections.emplace_back(name, Keys()) : *section)
        .second.push_back(key);
  }
  for (const auto& [name, keys] : sections) print_table(name, keys);

  for (auto [title, keys] :
       {std::pair{"Only for eval, transcribe, label and align", keys_of<infer::InferenceConfig>()},
        {"Only for transcribe, label and align", transcribe_keys()},
        {"Only for label", label_keys()},
        {"Only for align", align_keys()},
        {"Only for prepare", prepare_keys()},
        {"Only for stats", stats_keys()}}) {
    std::erase_if(keys, [&](const Schema::Description& key) {
      return std::any_of(listed.begin(), listed.end(),
                         [&](const Schema::Description& other) { return other.key == key.key; });
    });
    print_table(title, keys);
    listed.insert(listed.end(), keys.begin(), keys.end());
  }
}

}  // namespace

ExitStatus keys(const comm::World& world, const Words& words) {
  Arguments arguments(
      "keys",
      "Prints every config key as Markdown: its default, its meaning and the values "
      "that it takes.\n\n  headroom keys | grep memory");
  if (arguments.parse(world, words, 0, 0)) world.on_leader(print_reference);
  return ExitStatus::kDone;
}

}  // namespace headroom::cli
