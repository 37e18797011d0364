#include "interop/fairseq/checkpoint.h"

#include <sstream>

#include "base/error.h"
#include "base/unicode.h"
#include "base/units.h"
#include "data/text/letters.h"
#include "interop/icefall/checkpoint.h"
#include "interop/pickled_config.h"
#include "io/names.h"

namespace headroom::interop::fairseq {
namespace {

using nlohmann::json;

json plain(const Value& value) {
  if (value.kind == Value::Kind::kBool) return value.integer != 0;
  if (value.kind == Value::Kind::kInteger) return value.integer;
  if (value.kind == Value::Kind::kFloat) return value.real;
  return value.kind == Value::Kind::kText ? json(value.text.substr(0, kLongest)) : json();
}

// Without `|`, symbols of several characters are words, subwords or phones, and would run together.
std::unique_ptr<data::Tokenizer> spelling_with(data::Letters letters, const fs::path& path) {
  const std::vector<std::string>& pieces = letters.pieces;
  const auto longer = std::find_if(pieces.begin(), pieces.end(), [](const std::string& piece) {
    return !piece.starts_with('<') && code_points(piece).size() > 1;
  });
  if (longer != pieces.end() &&
      std::count(pieces.begin(), pieces.end(), letters.word_delimiter) == 0) {
    refuse(
        "{}: the model's labels are words, subwords or phones, such as `{}`, and headroom "
        "implements only letters. Start from the pre-trained model.",
        path.string(), *longer);
  }
  return data::letter_tokenizer(std::move(letters), path);
}

}  // namespace

bool is_checkpoint(const formats::TorchFile& file) {
  // A recipe of icefall may save its own arguments under the name that fairseq uses.
  return file.root().find("model") != nullptr && config_of(file) != nullptr &&
         !icefall::is_checkpoint(file);
}

const Value* child(const Value* parent, std::string_view key) {
  const Value* value = parent == nullptr ? nullptr : unwrapped(parent->find(key));
  return value == nullptr || value->kind == Value::Kind::kNone ? nullptr : value;
}

json options_of(const Value* section) {
  constexpr size_t kMostItems = 8;
  json options = json::object();
  for (size_t i = 0; section != nullptr && i < section->entries.size(); ++i) {
    const Value& value = *unwrapped(section->entries[i].second);
    json& option = options[section->entries[i].first->text.substr(0, kLongest)] = plain(value);
    if (value.kind != Value::Kind::kList || value.items.size() > kMostItems) continue;
    for (const Value* item : value.items) option.push_back(plain(*unwrapped(item)));
  }
  return options;
}

const Value* section_of(const Value* config, std::string_view name) {
  const Value* section = child(config, name);
  return section != nullptr && section->kind == Value::Kind::kDictionary ? section : config;
}

const Value* config_of(const formats::TorchFile& file) {
  const Value* config = child(&file.root(), "cfg");
  return config != nullptr ? config : child(&file.root(), "args");
}

std::unique_ptr<data::Tokenizer> read_dictionary(const formats::TorchFile& file,
                                                 const fs::path& path) {
  data::Letters letters{.blank = kBlank, .unknown = kUnknown};
  const Value* dictionary = child(child(&file.root(), "task_state"), "target_dictionary");
  if (const Value* symbols = child(dictionary, "symbols")) {
    constexpr size_t kLongestSymbol = 100;
    for (const Value* symbol : symbols->items)
      letters.pieces.push_back(symbol->text.substr(0, kLongestSymbol));
    return spelling_with(std::move(letters), path);
  }
  const fs::path beside = path.parent_path() / "dict.ltr.txt";
  if (!io::exists(beside))
    refuse("{}: this file does not hold its letters. Put the model's dict.ltr.txt beside it.",
           path.string());
  letters.pieces = {"<s>", "<pad>", "</s>", "<unk>"};
  std::string text = read_file(beside, "the dictionary", 16 * kMiB);
  if (text.starts_with("\uFEFF")) text.erase(0, std::string_view("\uFEFF").size());
  std::istringstream lines(text);
  for (std::string symbol, count; lines >> symbol; std::getline(lines, count))
    letters.pieces.push_back(symbol);
  return spelling_with(std::move(letters), beside);
}

}  // namespace headroom::interop::fairseq
