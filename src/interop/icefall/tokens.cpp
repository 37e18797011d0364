#include "interop/icefall/tokens.h"

#include <cmath>
#include <set>
#include <sstream>

#include "base/error.h"
#include "base/log.h"
#include "base/unicode.h"
#include "data/text/byte_level.h"
#include "data/text/sentence_piece.h"
#include "interop/vocabulary.h"
#include "io/byte_range.h"
#include "io/names.h"
#include "io/text_file.h"

namespace headroom::interop::icefall {
namespace {

using Type = Vocabulary::Type;

std::unique_ptr<data::Tokenizer> read_pieces(const fs::path& path) {
  return data::parse_sentence_piece(io::ByteRange(path, "missing tokenizer").read(0, 256 * kMiB),
                                    path);
}

fs::path find_file(const fs::path& given, const fs::path& checkpoint, int outputs) {
  if (!given.empty() && !io::is_folder(given)) return given;
  const fs::path own = fs::absolute(checkpoint).parent_path();
  std::vector<fs::path> folders = {own};
  for (const char* kind : {"bpe", "bbpe"}) {
    const std::string lang = fmt::format("data/lang_{}_{}", kind, outputs);
    folders.insert(folders.end(), {own / ".." / lang, own / "../.." / lang});
  }
  if (!given.empty()) folders = {given};
  for (const fs::path& folder : folders) {
    fs::path list = folder / "tokens.txt";
    for (const char* name : {"bpe.model", data::kByteLevelFile}) {
      // In a recipe that mixes characters with BPE, bpe.model covers only some of the tokens. So
      // its size must match, if there is a tokens.txt to use instead.
      if (io::exists(folder / name) &&
          (!io::exists(list) || read_pieces(folder / name)->size() == outputs))
        return folder / name;
    }
    if (io::exists(list)) return list;
  }
  refuse("{}: this file does not hold its tokens. Put the model's bpe.model or tokens.txt in {}.",
         checkpoint.string(), folders.front().string());
}

std::vector<std::string> read_symbols(const fs::path& path, int outputs) {
  std::vector<std::string> symbols(outputs);
  std::set<std::string> seen;
  io::TextFile file(path);
  while (const std::optional<io::Line> line = file.next_filled_line()) {
    std::istringstream fields(line->text);
    std::string symbol, more;
    int64_t id = -1;
    const auto bad = [&](std::string_view cause) {
      refuse("{}:{}: {}. Give the tokens.txt that the model was trained with.", path.string(),
             line->number, cause);
    };
    if (line->too_long || !(fields >> symbol >> id) || fields >> more || id < 0)
      bad("this line is not a symbol and its number");
    if (!is_utf8(symbol)) bad("this symbol is not UTF-8");
    if (id >= outputs && symbol.starts_with('#')) continue;  // Only for decoding graphs.
    if (id >= outputs) bad(fmt::format("the model has only {} tokens", outputs));
    if (!symbols[id].empty() || !seen.insert(symbol).second) bad("this token is listed twice");
    symbols[id] = symbol;
  }
  if (std::ssize(seen) < outputs) {
    refuse("{}: it lists {} tokens, and the model has {}. Check that the two belong together.",
           path.string(), seen.size(), outputs);
  }
  return symbols;
}

// The list has no scores, but SentencePiece sorts its pieces by them, so Zipf's law stands in.
Vocabulary from_symbols(const std::vector<std::string>& symbols) {
  Vocabulary vocabulary{.marks_first_word = false};
  for (const std::string& symbol : symbols) {
    const auto rank = static_cast<float>(vocabulary.pieces.size());
    Type type = Type::kNormal;
    if (symbol == "<unk>") type = Type::kUnknown;
    if (symbol == "<sos/eos>") type = Type::kUserDefined;
    if (symbol.size() == 6 && symbol.starts_with("<0x")) type = Type::kByte;
    vocabulary.pieces.push_back({symbol, -std::log(8 * (rank + 1)), type});
    vocabulary.marks_first_word |= symbol.starts_with(kWordStart);
  }
  return vocabulary;
}

}  // namespace

std::unique_ptr<data::Tokenizer> read_tokens(const fs::path& given, const fs::path& checkpoint,
                                             int outputs) {
  const fs::path path = find_file(given, checkpoint, outputs);
  const bool is_model = path.extension() == ".model";
  Vocabulary vocabulary =
      is_model ? vocabulary_of(*read_pieces(path)) : from_symbols(read_symbols(path, outputs));
  std::vector<Vocabulary::Piece>& pieces = vocabulary.pieces;
  const bool has_unknown = std::any_of(pieces.begin() + 1, pieces.end(), [](const auto& piece) {
    return piece.type == Type::kUnknown;
  });
  if (pieces.front().text != "<blk>" || !has_unknown) {
    refuse("{}: icefall's tokens start with <blk> and include <unk>. Give the model's own file.",
           path.string());
  }
  if (!is_model && vocabulary.marks_first_word) {
    log::info(
        "{} does not say how words are cut into pieces. Transcripts are exact; for losses and "
        "training as in icefall, put bpe.model beside it",
        path.string());
  }
  pieces.erase(pieces.begin());
  vocabulary.sentence_piece_file.clear();
  auto tokenizer = data::parse_sentence_piece(to_sentence_piece(vocabulary), path);
  const bool is_byte_level =
      path.filename() == data::kByteLevelFile || data::has_byte_level_pieces(*tokenizer);
  return is_byte_level ? data::byte_level_tokenizer(std::move(tokenizer)) : std::move(tokenizer);
}

}  // namespace headroom::interop::icefall
