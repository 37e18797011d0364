#include "interop/nemo/yaml.h"

#include <yaml-cpp/yaml.h>

#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"

namespace headroom::interop::nemo {
namespace {

using nlohmann::json;

// These limits exist because YAML aliases can make a small file expand without end. They allow for
// a config that lists its vocabulary three times.
constexpr int kMaxDepth = 32;
constexpr int64_t kMaxValues = 2'000'000, kMaxTextBytes = 64 << 20;

json plain_scalar(const std::string& text) {
  const std::string lower = ascii_lower(text);
  if (lower == "true" || lower == "false") return lower == "true";
  const bool may_be_number = text.find_first_not_of("0123456789+-.eE") == std::string::npos;
  json number = may_be_number ? json::parse(text, nullptr, false) : json();
  return number.is_number() ? number : json(text);
}

void update_hydra_style(json& section) {
  if (section.contains("cls") && !section.contains("_target_")) {
    section["_target_"] = section["cls"];
    section.erase("cls");
  }
  if (!section.contains("params") || !section["params"].is_object()) return;
  const json params = std::move(section["params"]);
  section.erase("params");
  section.update(params);
}

// YAML's `<<`. A section's own keys win, and then those of the earlier anchors.
void merge_anchored(json& section) {
  if (!section.contains("<<")) return;
  const json anchors = section["<<"].is_array() ? section["<<"] : json::array({section["<<"]});
  section.erase("<<");
  for (const json& anchor : anchors) {
    for (const auto& item : anchor.items()) section.emplace(item.key(), item.value());
  }
}

struct Converter {
  const std::string& file;
  int64_t values = 0, text_bytes = 0;

  json convert(const YAML::Node& node, int depth) {
    text_bytes += std::ssize(node.Scalar());
    if (depth > kMaxDepth || ++values > kMaxValues || text_bytes > kMaxTextBytes) {
      refuse("{}: a model's config may have {} values, nested {} deep. Check its aliases.", file,
             kMaxValues, kMaxDepth);
    }
    if (node.IsScalar())
      return node.Tag() == "?" ? plain_scalar(node.Scalar()) : json(node.Scalar());
    if (node.IsNull()) return nullptr;
    json all = node.IsMap() ? json::object() : json::array();
    for (const auto& entry : node) {
      if (node.IsMap()) {
        text_bytes += std::ssize(entry.first.Scalar());
        all[entry.first.Scalar()] = convert(entry.second, depth + 1);
      } else {
        all.push_back(convert(entry, depth + 1));
      }
    }
    if (node.IsMap()) merge_anchored(all);
    if (node.IsMap()) update_hydra_style(all);
    return all;
  }
};

// A JSON string is valid YAML, except for some characters that Python's reader needs escaped.
std::string quoted(const std::string& text) {
  std::string result = "\"";
  for (const char32_t character : code_points(text)) {
    if (character == '"' || character == '\\') result += '\\';
    const bool plain = character >= ' ' && character <= '~';
    result += plain ? to_utf8(character) : fmt::format("\\U{:08X}", uint32_t{character});
  }
  return result + '"';
}

void print(const json& value, const std::string& indent, std::string& out) {
  if (value.is_primitive() || value.empty()) {
    out += " " + (value.is_string() ? quoted(value.get<std::string>()) : value.dump());
    return;
  }
  for (const auto& entry : value.items()) {
    out += "\n" + indent + (value.is_array() ? "-" : entry.key() + ":");
    print(entry.value(), indent + "  ", out);
  }
}

}  // namespace

json parse_yaml(const std::string& text, const std::string& file) {
  try {
    return Converter{file}.convert(YAML::Load(text), 0);
  } catch (const YAML::Exception& error) {
    refuse("{}: line {} is not valid YAML ({}). Restore the file from its source.", file,
           error.mark.line + 1, error.msg);
  }
}

std::string to_yaml(const json& config) {
  std::string text;
  print(config, "", text);
  return text.substr(1) + "\n";
}

}  // namespace headroom::interop::nemo
