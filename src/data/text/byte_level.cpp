#include "data/text/byte_level.h"

#include <unicode/uchar.h>

#include <algorithm>

#include "base/unicode.h"
#include "data/text/sentence_piece.h"

namespace headroom::data {
namespace {

constexpr char32_t kFirstStandIn = 0x100;

// Maps each byte to a character. Printable ASCII stands for itself, and the other bytes take the
// letters from U+0100 on, skipping those that NFKC would rewrite.
const std::u32string& byte_characters() {
  static const std::u32string all = [] {
    constexpr std::u32string_view kRewritten = U"\u0132\u0133\u013F\u0140\u0149\u017F";
    std::u32string characters;
    for (char32_t byte = 0, next = kFirstStandIn; byte < 256; ++byte) {
      while (kRewritten.find(next) != std::u32string_view::npos) ++next;
      characters += byte >= ' ' && byte <= '~' ? byte : next++;
    }
    return characters;
  }();
  return all;
}

class ByteLevelTokenizer final : public Tokenizer {
 public:
  explicit ByteLevelTokenizer(std::unique_ptr<Tokenizer> pieces) : pieces_(std::move(pieces)) {}

  int size() const override { return pieces_->size(); }
  int32_t unknown_id() const override { return pieces_->unknown_id(); }
  std::string piece(int32_t id) const override { return pieces_->piece(id); }

  std::vector<int32_t> split(std::string_view text) const override {
    // icefall makes a word of each Chinese character.
    std::string spaced;
    for (const char32_t character : code_points(text)) {
      const bool is_word =
          u_hasBinaryProperty(static_cast<UChar32>(character), UCHAR_IDEOGRAPHIC) != 0;
      spaced += is_word ? " " + to_utf8(character) + " " : to_utf8(character);
    }
    std::string spelt;
    for (const unsigned char byte : normalize_text(spaced))
      spelt += to_utf8(byte_characters()[byte]);
    return pieces_->encode(spelt);
  }

  // Bytes that do not form valid UTF-8 are dropped, as in icefall.
  std::string decode(std::span<const int32_t> tokens) const override {
    std::string bytes, text;
    for (const char32_t character : code_points(pieces_->decode(tokens))) {
      const size_t byte = byte_characters().find(character);
      bytes += byte != std::u32string::npos ? static_cast<char>(byte) : ' ';
    }
    for (const char32_t character : code_points(bytes)) {
      if (character != U'\uFFFD') text += to_utf8(character);
    }
    return normalize_text(text);
  }

  std::unique_ptr<Tokenizer> extended(std::span<const char32_t> characters) const override {
    std::vector<char32_t> stand_ins;
    for (const char32_t character : characters) {
      for (const unsigned char byte : to_utf8(character)) {
        if (std::ranges::count(stand_ins, byte_characters()[byte]) == 0)
          stand_ins.push_back(byte_characters()[byte]);
      }
    }
    return byte_level_tokenizer(pieces_->extended(stand_ins));
  }

  // Only the file's name distinguishes this from a plain SentencePiece model.
  void save(const fs::path& folder) const override {
    make_folder(folder);
    write_file(folder / kByteLevelFile, sentence_piece_model(*pieces_));
  }

 private:
  std::unique_ptr<Tokenizer> pieces_;
};

}  // namespace

bool has_byte_level_pieces(const Tokenizer& tokenizer) {
  // Some languages use a few of the stand-in letters too. But their pieces seldom have two in a
  // row, and also contain characters that stand for no byte.
  constexpr int kOneIn = 10;
  int with_pairs = 0;
  for (int32_t id = 0; id < tokenizer.size(); ++id) {
    if (id == tokenizer.unknown_id()) continue;
    const std::vector<char32_t> characters = code_points(tokenizer.piece(id));
    const auto is_other = [](char32_t each) {
      return byte_characters().find(each) == std::u32string::npos;
    };
    if (std::ranges::any_of(characters, is_other)) return false;
    const auto are_stand_ins = [](char32_t one, char32_t next) {
      return std::min(one, next) >= kFirstStandIn;
    };
    with_pairs += std::ranges::adjacent_find(characters, are_stand_ins) != characters.end() ? 1 : 0;
  }
  return with_pairs * kOneIn >= tokenizer.size();
}

std::unique_ptr<Tokenizer> byte_level_tokenizer(std::unique_ptr<Tokenizer> pieces) {
  return std::make_unique<ByteLevelTokenizer>(std::move(pieces));
}

}  // namespace headroom::data
