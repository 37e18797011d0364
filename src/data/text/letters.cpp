#include "data/text/letters.h"

#include <map>

#include "base/error.h"
#include "base/unicode.h"
#include "formats/json.h"

namespace headroom::data {
namespace {

class LetterTokenizer final : public Tokenizer {
 public:
  explicit LetterTokenizer(Letters letters) : letters_(std::move(letters)) {
    for (int32_t id = 0; id < size(); ++id) {
      const std::string& text = spelling(id);
      if (text.empty()) continue;
      ids_.emplace(text == letters_.word_delimiter ? " " : text, id);
      longest_ = std::max(longest_, text.size());
    }
    // Input text is in NFC, but a piece may not be, so index each piece by its NFC form too.
    for (int32_t id = 0; id < size(); ++id) {
      const std::string composed = to_nfc(spelling(id));
      if (composed != spelling(id)) ids_.emplace(composed, id);
      longest_ = std::max(longest_, composed.size());
    }
  }

  const Letters& letters() const { return letters_; }
  int size() const override { return static_cast<int>(letters_.pieces.size()) - 1; }
  int32_t unknown_id() const override {
    return letters_.unknown - (letters_.unknown > letters_.blank ? 1 : 0);
  }

  // Takes the longest matching piece each time, because some vocabularies have digraphs or tags.
  std::vector<int32_t> split(std::string_view given) const override {
    const std::string spelled = letters_.lower_case ? in_upper_case(given) : std::string(given);
    std::vector<int32_t> tokens;
    for (std::string_view text = spelled; !text.empty();) {
      size_t length = std::min(longest_, text.size());
      while (length > 0 && !ids_.contains(text.substr(0, length))) --length;
      tokens.push_back(length > 0 ? ids_.find(text.substr(0, length))->second : unknown_id());
      if (length == 0) {
        for (length = 1; length < text.size() && (text[length] & 0xC0) == 0x80;) ++length;
      }
      text.remove_prefix(length);
    }
    return tokens;
  }

  std::string piece(int32_t id) const override {
    if (id == unknown_id() || spelling(id).empty()) return std::string(kUnknownText);
    if (spelling(id) == letters_.word_delimiter) return " ";
    return letters_.lower_case ? in_lower_case(spelling(id)) : spelling(id);
  }

  std::unique_ptr<Tokenizer> extended(std::span<const char32_t> characters) const override {
    Letters more = letters_;
    for (const char32_t character : characters) {
      std::string text = character == ' ' ? more.word_delimiter : to_utf8(character);
      if (more.lower_case) text = in_upper_case(text);
      if (std::find(more.pieces.begin(), more.pieces.end(), text) == more.pieces.end())
        more.pieces.push_back(std::move(text));
    }
    return std::make_unique<LetterTokenizer>(std::move(more));
  }

  void save(const fs::path& folder) const override {
    const nlohmann::ordered_json json = {{"letters", letters_.pieces},
                                         {"blank", letters_.blank},
                                         {"unknown", letters_.unknown},
                                         {"word_delimiter", letters_.word_delimiter},
                                         {"lower_case", letters_.lower_case}};
    make_folder(folder);
    write_file(folder / kLettersFile, json.dump() + "\n");
  }

 private:
  const std::string& spelling(int32_t id) const {
    return letters_.pieces.at(id < letters_.blank ? id : id + 1);
  }

  Letters letters_;
  std::map<std::string, int32_t, std::less<>> ids_;
  size_t longest_ = 0;
};

}  // namespace

std::unique_ptr<Tokenizer> letter_tokenizer(Letters letters, const fs::path& path) {
  const auto is_piece = [&](int id) { return id >= 0 && id < std::ssize(letters.pieces); };
  if (!is_piece(letters.blank) || !is_piece(letters.unknown) || letters.blank == letters.unknown) {
    refuse(
        "{}: the blank and the unknown piece must be two of these {} pieces. Restore the file from "
        "its source.",
        path.string(), letters.pieces.size());
  }
  return std::make_unique<LetterTokenizer>(std::move(letters));
}

std::unique_ptr<Tokenizer> parse_letter_tokenizer(const std::string& contents,
                                                  const fs::path& path) {
  try {
    const auto json = nlohmann::json::parse(contents);
    return letter_tokenizer({json.at("letters").get<std::vector<std::string>>(), json.at("blank"),
                             json.at("unknown"), json.at("word_delimiter"), json.at("lower_case")},
                            path);
  } catch (const nlohmann::json::exception& error) {
    refuse("{}: this is not a vocabulary of letters ({}). Restore the file from its source.",
           path.string(), error.what());
  }
}

const Letters* letters_of(const Tokenizer& tokenizer) {
  const auto* own = dynamic_cast<const LetterTokenizer*>(&tokenizer);
  return own != nullptr ? &own->letters() : nullptr;
}

}  // namespace headroom::data
