#include "formats/schema.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <optional>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "io/names.h"
#include "io/path_spelling.h"

namespace headroom {
namespace {

template <class Number>
Range representable(Range range) {
  return {range.min, std::min<double>(range.max, std::numeric_limits<Number>::max())};
}

template <class Number>
auto number_parser(Range range) {
  return [range = representable<Number>(range)](const std::string& text) -> std::optional<Number> {
    const auto value = parse_number(text);
    if (!value || *value < range.min || *value > range.max) return std::nullopt;
    if (std::is_integral_v<Number> && *value != std::floor(*value)) return std::nullopt;
    return static_cast<Number>(*value);
  };
}

template <class Number>
std::string number_phrase(Range range) {
  return fmt::format("{} from {} to {}", std::is_integral_v<Number> ? "a whole number" : "a number",
                     range.min, representable<Number>(range).max);
}

constexpr auto kPrintNumber = [](auto value) { return fmt::format("{}", value); };

std::optional<bool> parse_flag(const std::string& text) {
  const std::string word = ascii_lower(trim(text));
  if (word == "true" || word == "on" || word == "yes" || word == "1") return true;
  if (word == "false" || word == "off" || word == "no" || word == "0") return false;
  return std::nullopt;
}

std::optional<fs::path> parse_path(std::string text) {
  if (text.empty() || text.starts_with("hf://")) return text;
  // Neither YAML nor, after `dotted.key=`, the shell expands a tilde.
  const char* home = std::getenv("HOME");
  if (home != nullptr && text.starts_with("~/")) text.replace(0, 1, home);
  text = as_spelt_on_disk(text);
  const fs::path resolved = io::resolved(fs::absolute(text).parent_path());
  const fs::path name = fs::path(text).filename();
  return name.empty() ? resolved : resolved / name;
}

std::string print_path(const fs::path& path) { return path.string(); }

// Points out causes that are easy to overlook in the error message, such as a curly quote.
std::string_view hint_for(const std::string& text) {
  if (std::any_of(text.begin(), text.end(), [](unsigned char byte) { return byte >= 0x80; })) {
    return " It has a character outside ASCII, such as a curly quote or a special space.";
  }
  std::string digits = text;
  if (std::erase(digits, ',') > 0 && parse_number(digits)) {
    return " Write a number with a decimal point and no commas, and a list as [a, b].";
  }
  return "";
}

template <class Value>
constexpr bool kIsList = false;
template <class Item>
constexpr bool kIsList<std::vector<Item>> = true;

}  // namespace

template <class Value, class Parse, class Print>
void Schema::add_field(Field field, Value& target, Parse parse, Print print) {
  field.is_list = kIsList<Value>;
  field.parse = [&target, parse](const Values& texts) {
    Value parsed{};
    for (const std::string& text : texts) {
      const auto item = parse(text);
      if (!item) return false;
      if constexpr (kIsList<Value>) {
        parsed.push_back(*item);
      } else {
        parsed = *item;
      }
    }
    target = std::move(parsed);
    return true;
  };
  field.print = [&target, print] {
    Values texts;
    if constexpr (kIsList<Value>) {
      for (const auto& item : target) texts.push_back(print(item));
    } else if (std::string text = print(target); !text.empty()) {
      texts.push_back(std::move(text));
    }
    return texts;
  };
  field.initial = field.print();
  fields_.push_back(std::move(field));
}

void Schema::add(std::string key, bool& field, std::string help) {
  add_field({std::move(key), std::move(help), "true or false"}, field, parse_flag, kPrintNumber);
}

void Schema::add(std::string key, int& field, Range range, std::string help) {
  add_field({std::move(key), std::move(help), number_phrase<int>(range)}, field,
            number_parser<int>(range), kPrintNumber);
}

void Schema::add(std::string key, int64_t& field, Range range, std::string help) {
  add_field({std::move(key), std::move(help), number_phrase<int64_t>(range)}, field,
            number_parser<int64_t>(range), kPrintNumber);
}

void Schema::add(std::string key, double& field, Range range, std::string help) {
  add_field({std::move(key), std::move(help), number_phrase<double>(range)}, field,
            number_parser<double>(range), kPrintNumber);
}

void Schema::add(std::string key, std::vector<int>& field, Range range, std::string help) {
  add_field({std::move(key), std::move(help), "a list, each item " + number_phrase<int>(range)},
            field, number_parser<int>(range), kPrintNumber);
}

void Schema::add(std::string key, std::vector<double>& field, Range range, std::string help) {
  add_field({std::move(key), std::move(help), "a list, each item " + number_phrase<double>(range)},
            field, number_parser<double>(range), kPrintNumber);
}

void Schema::add(std::string key, std::string& field, std::string help) {
  add_field(
      {std::move(key), std::move(help), "one word"}, field,
      [](const std::string& text) { return std::optional(text); }, std::identity());
}

void Schema::add(std::string key, fs::path& field, std::string help) {
  add_field({std::move(key), std::move(help), "one path"}, field, parse_path, print_path);
}

void Schema::add(std::string key, std::vector<fs::path>& field, std::string help) {
  const auto parse = [](const std::string& text) {
    return text.empty() ? std::nullopt : parse_path(text);
  };
  add_field({std::move(key), std::move(help), "a path or a list of paths"}, field, parse,
            print_path);
}

void Schema::add(std::string key, Values& field, bool (*accepts)(const std::string&),
                 std::string expected, std::string help) {
  const auto parse = [accepts](const std::string& text) {
    return accepts(text) ? std::optional(text) : std::nullopt;
  };
  add_field({std::move(key), std::move(help), std::move(expected)}, field, parse, std::identity());
}

void Schema::add_sizes(std::string key, std::vector<int64_t>& field, std::string help) {
  const auto print = [](int64_t bytes) {
    if (bytes % kGiB == 0) return fmt::format("{}GiB", bytes / kGiB);
    return bytes % kMiB == 0 ? fmt::format("{}MiB", bytes / kMiB) : fmt::format("{}B", bytes);
  };
  add_field({std::move(key), std::move(help), "a size with its unit, such as 22GiB, or a list"},
            field, parse_bytes, print);
}

void Schema::add_named(std::string key, const std::function<void(int)>& set,
                       const std::function<int()>& get, Values names, std::string help) {
  Field field{std::move(key), std::move(help), "one of " + join(names, ", "), false};
  field.initial = {names.at(get())};
  field.parse = [set, names](const Values& texts) {
    auto found = std::find(names.begin(), names.end(), ascii_lower(trim(texts.front())));
    // Other YAML tools rewrite on and off as true and false.
    if (const auto flag = parse_flag(texts.front()); flag && found == names.end()) {
      found = std::find(names.begin(), names.end(), *flag ? "on" : "off");
    }
    if (found != names.end()) set(static_cast<int>(found - names.begin()));
    return found != names.end();
  };
  field.print = [get, names = std::move(names)] { return Values{names.at(get())}; };
  fields_.push_back(std::move(field));
}

void Schema::apply(const Setting& setting) {
  const bool is_null = setting.values.empty() && !setting.is_list;
  for (const Field& field : fields_) {
    if (field.key != setting.key) continue;
    if (is_null) {
      field.parse(field.initial);
    } else if ((setting.is_list && !field.is_list) || !field.parse(setting.values)) {
      refuse("{}: {} cannot be `{}`. It must be {}.{}", setting.origin, setting.key,
             value_text(setting), field.expected, hint_for(value_text(setting)));
    }
    return;
  }
  // A section whose keys are all commented out reads as null.
  const auto in_section = [&](const Field& field) {
    return field.key.starts_with(setting.key + ".");
  };
  const auto first = std::find_if(fields_.begin(), fields_.end(), in_section);
  if (first == fields_.end()) refuse_unknown(setting);
  if (is_null) return;
  refuse(
      "{}: {} is a section, and cannot be `{:.80}`. Set its keys, such as {}; in a file, put a "
      "plain space after each colon.",
      setting.origin, setting.key, value_text(setting), first->key);
}

void Schema::apply(const Settings& settings) {
  for (const Setting& setting : settings) apply(setting);
}

void Schema::refuse_unknown(const Setting& setting) const {
  // A correct name in the wrong section is a better suggestion than its edit distance implies.
  const std::string key = ascii_lower(setting.key.substr(0, 200));
  const std::string name = "." + key.substr(key.rfind('.') + 1);
  Values keys;
  Values namesakes;
  for (const Field& field : fields_) {
    keys.push_back(field.key);
    if (("." + field.key).ends_with(name)) namesakes.push_back(field.key);
  }
  std::string guess = nearest(key, keys);
  if (!namesakes.empty() && edit_distance(key, guess) > 2) guess = nearest(key, namesakes);
  // In {a: 0,5} the comma ends the value, and what follows it becomes a key.
  const std::string_view hint = setting.values.empty() && parse_number(name.substr(1))
                                    ? " Or is that a decimal comma? Write a point."
                                    : hint_for(setting.key);
  refuse("{}: unknown key {}. Did you mean {}?{}", setting.origin, setting.key, guess, hint);
}

Settings Schema::settings() const {
  Settings all;
  all.reserve(fields_.size());
  for (const Field& field : fields_) {
    all.push_back({.key = field.key, .values = field.print(), .is_list = field.is_list});
  }
  return all;
}

std::vector<Schema::Description> Schema::describe() const {
  std::vector<Description> all;
  all.reserve(fields_.size());
  for (const Field& field : fields_) {
    all.push_back({field.key, value_text({.values = field.print(), .is_list = field.is_list}),
                   field.help, field.expected});
  }
  return all;
}

}  // namespace headroom
