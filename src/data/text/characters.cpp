#include "data/text/characters.h"

#include <unordered_map>

#include "base/error.h"
#include "base/unicode.h"
#include "formats/json.h"

namespace headroom::data {
namespace {

class CharacterTokenizer : public Tokenizer {
 public:
  CharacterTokenizer(std::vector<char32_t> alphabet, bool has_unknown)
      : alphabet_(std::move(alphabet)), first_(has_unknown ? 1 : 0) {
    for (int32_t i = 0; i < std::ssize(alphabet_); ++i) ids_.emplace(alphabet_[i], first_ + i);
  }

  int size() const override { return static_cast<int>(alphabet_.size()) + first_; }
  int32_t unknown_id() const override { return first_ - 1; }

  std::vector<int32_t> split(std::string_view text) const override {
    std::vector<int32_t> tokens;
    for (const char32_t character : code_points(text)) {
      const auto known = ids_.find(character);
      tokens.push_back(known == ids_.end() ? unknown_id() : known->second);
    }
    return tokens;
  }

  std::string piece(int32_t id) const override {
    return id == unknown_id() ? std::string(kUnknownText) : to_utf8(alphabet_.at(id - first_));
  }

  std::unique_ptr<Tokenizer> extended(std::span<const char32_t> characters) const override {
    std::vector<char32_t> alphabet = alphabet_;
    alphabet.insert(alphabet.end(), characters.begin(), characters.end());
    return character_tokenizer(std::move(alphabet), first_ > 0);
  }

  void save(const fs::path& folder) const override {
    std::string characters;
    for (const char32_t character : alphabet_) characters += to_utf8(character);
    nlohmann::json json = {{"characters", characters}};
    if (first_ == 0) json["unknown"] = false;
    make_folder(folder);
    write_file(folder / kCharactersFile, json.dump() + "\n");
  }

 private:
  std::vector<char32_t> alphabet_;
  int32_t first_;  // The id of the alphabet's first character.
  std::unordered_map<char32_t, int32_t> ids_;
};

}  // namespace

std::unique_ptr<Tokenizer> character_tokenizer(std::vector<char32_t> alphabet, bool has_unknown) {
  return std::make_unique<CharacterTokenizer>(std::move(alphabet), has_unknown);
}

std::unique_ptr<Tokenizer> parse_character_tokenizer(const std::string& contents,
                                                     const fs::path& path) {
  try {
    const auto json = nlohmann::json::parse(contents);
    return character_tokenizer(code_points(json.at("characters").get<std::string>()),
                               json.value("unknown", true));
  } catch (const nlohmann::json::exception& error) {
    refuse(R"({}: this is not a character tokenizer ({}). Write it as {{"characters": " abc"}}.)",
           path.string(), error.what());
  }
}

}  // namespace headroom::data
