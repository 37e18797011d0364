#include "formats/settings.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace headroom {
namespace {

// Aliases can make a small file expand without end.
constexpr int kMaxDepth = 16;
constexpr int kMaxEntries = 10'000;

Setting leaf(const std::string& key, const YAML::Node& node, const std::string& origin) {
  Setting setting{.key = key, .is_list = node.IsSequence(), .origin = origin};
  if (node.IsScalar()) setting.values.push_back(node.Scalar());
  if (!node.IsSequence()) return setting;
  for (const YAML::Node& item : node) {
    if (!item.IsScalar()) {
      refuse("{}: the list {} holds something that is no plain value. Write it as [a, b].", origin,
             key);
    }
    setting.values.push_back(item.Scalar());
  }
  return setting;
}

class Flattener {
 public:
  explicit Flattener(std::string file) : file_(std::move(file)) {}

  // Flattens `map` into `settings`. Skips the keys that are in `overruled`, and adds the map's own
  // keys to that set.
  void add(const YAML::Node& map, const std::string& prefix, int depth,
           std::set<std::string>& overruled) {
    const std::set<std::string> before = overruled;
    std::vector<YAML::Node> anchors;
    for (const auto& entry : map) {
      const std::string origin = fmt::format("{}:{}", file_, entry.first.Mark().line + 1);
      if (depth > kMaxDepth || ++entries_ > kMaxEntries) {
        refuse("{}: a config may have {} keys, nested {} deep. Check its aliases.", origin,
               kMaxEntries, kMaxDepth);
      }
      if (entry.first.Scalar() == "<<") {
        add_anchors(entry.second, origin, anchors);
        continue;
      }
      if (before.contains(entry.first.Scalar())) continue;
      overruled.insert(entry.first.Scalar());
      const std::string key = prefix + entry.first.Scalar();
      if (entry.second.IsMap()) {
        std::set<std::string> within;
        add(entry.second, key + ".", depth + 1, within);
        continue;
      }
      if (const auto first = origins_.emplace(key, origin); !first.second) {
        refuse("{}: {} is already set at {}. Keep one of the two.", origin, key,
               first.first->second);
      }
      settings.push_back(leaf(key, entry.second, origin));
    }
    // With YAML's `<<`, a map's own keys win, and then those of the earlier anchors.
    for (const YAML::Node& anchor : anchors) add(anchor, prefix, depth + 1, overruled);
  }

  Settings settings;

 private:
  void add_anchors(const YAML::Node& merged, const std::string& origin,
                   std::vector<YAML::Node>& anchors) {
    if (merged.IsSequence()) {
      for (const YAML::Node& each : merged) anchors.push_back(each);
    } else {
      anchors.push_back(merged);
    }
    entries_ += static_cast<int>(merged.IsSequence() ? merged.size() : 0);
    if (!std::ranges::all_of(anchors, &YAML::Node::IsMap))
      refuse("{}: `<<` takes a section, or a list of them. Write it as <<: *name.", origin);
  }

  std::string file_;
  std::map<std::string, std::string> origins_;
  int entries_ = 0;
};

void insert(YAML::Node map, std::string_view key, const YAML::Node& value) {
  const size_t dot = key.find('.');
  const std::string head(key.substr(0, dot));
  if (dot == std::string_view::npos) {
    map[head] = value;
  } else {
    insert(map[head], key.substr(dot + 1), value);
  }
}

// Detects a parser that makes no progress. At a stray comma, yaml-cpp yields empty documents
// forever, and LoadAll() would keep them all.
class StallDetector : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(last_start_, mark.pos) == mark.pos) {
      throw YAML::ParserException(mark, "a stray character");
    }
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t,
                const std::string&) override {}
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                  YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}

 private:
  int last_start_ = -1;
};

std::vector<YAML::Node> documents_of(const std::string& text) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  for (StallDetector detector; parser.HandleNextDocument(detector);) {
  }
  return YAML::LoadAll(text);
}

// Names invalid YAML that is hard to see and usually comes from an editor or a web page.
void refuse_foreign_layout(const fs::path& path, const std::string& text) {
  std::istringstream lines(text);
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    const std::string place = fmt::format("{}:{}", path.string(), ++number);
    const std::string_view content = trim(line);
    if (content.empty() || content.starts_with('#')) continue;
    if (line.find('\t') < line.find_first_not_of(" \t")) {
      refuse("{}: this line is indented with a tab, which YAML forbids. Use spaces.", place);
    }
    if (content.substr(0, content.find(" #")).find("\u00A0") != std::string_view::npos) {
      refuse("{}: this line has a no-break space (U+00A0). Type a plain space instead.", place);
    }
    if (content.starts_with("```")) {
      refuse("{}: this is a Markdown fence, which is no part of YAML. Remove it.", place);
    }
  }
}

}  // namespace

Settings read_settings(const fs::path& path) {
  std::string text = read_file(path, "the config", kMiB);
  // yaml-cpp would take a file whose lines end in CR alone for one line.
  if (text.find('\n') == std::string::npos) std::replace(text.begin(), text.end(), '\r', '\n');
  Flattener flattener(path.string());
  try {
    for (const YAML::Node& document : documents_of(text)) {
      if (document.IsNull()) continue;
      if (!document.IsMap()) {
        refuse("{}:{}: a config holds `key: value` lines. Start from a file in configs/.",
               path.string(), document.Mark().line + 1);
      }
      std::set<std::string> keys;
      flattener.add(document, "", 1, keys);
    }
  } catch (const YAML::Exception& error) {
    refuse_foreign_layout(path, text);
    refuse(
        "{}:{}: this is not valid YAML ({}). Indent with spaces, put a space after each colon, "
        "and close every bracket and quote.",
        path.string(), error.mark.line + 1, error.msg);
  }
  if (flattener.settings.empty())
    refuse("{}: this config is empty. Start from a file in configs/.", path.string());
  return std::move(flattener.settings);
}

bool is_override(std::string_view argument) {
  const size_t equals = argument.find('=');
  return equals != std::string_view::npos && equals > 0 &&
         argument.substr(0, equals).find('/') == std::string_view::npos;
}

Setting parse_override(std::string_view argument) {
  const std::string origin = "the command line";
  if (!is_override(argument)) {
    refuse("{}: cannot use `{}`. Write a setting as dotted.key=value.", origin, argument);
  }
  const size_t equals = argument.find('=');
  const std::string key(trim(argument.substr(0, equals)));
  const std::string value(argument.substr(equals + 1));
  if (value.empty() || value == "null") return {.key = key, .origin = origin};
  if (!value.starts_with('[')) return {.key = key, .values = {value}, .origin = origin};
  try {
    return leaf(key, YAML::Load(value), origin);
  } catch (const YAML::Exception& error) {
    refuse("{}: {} is not a valid list ({}). Write '{}=[a, b]'.", origin, value, error.msg, key);
  }
}

std::string to_yaml(const Settings& settings) {
  const YAML::Node root(YAML::NodeType::Map);
  for (const Setting& setting : settings) {
    YAML::Node value(setting.is_list ? YAML::NodeType::Sequence : YAML::NodeType::Null);
    if (setting.is_list) {
      value.SetStyle(YAML::EmitterStyle::Flow);
      for (const std::string& item : setting.values) value.push_back(item);
    } else if (!setting.values.empty()) {
      value = setting.values.front();
    }
    insert(root, setting.key, value);
  }
  return YAML::Dump(root) + "\n";
}

std::string value_text(const Setting& setting) {
  if (setting.is_list) return "[" + join(setting.values, ", ") + "]";
  return setting.values.empty() ? "null" : setting.values.front();
}

std::vector<std::string> differences(const Settings& before, const Settings& after) {
  std::vector<std::string> changes;
  for (const Setting& now : after) {
    const auto then = std::find_if(before.begin(), before.end(),
                                   [&](const Setting& setting) { return setting.key == now.key; });
    if (then != before.end() && then->values != now.values) {
      changes.push_back(fmt::format("{}: {} -> {}", now.key, value_text(*then), value_text(now)));
    }
  }
  return changes;
}

}  // namespace headroom
