#include "interop/token_list.h"

#include <set>

#include "interop/vocabulary.h"

namespace headroom::interop {

std::string token_list(const data::Tokenizer& tokenizer, BlankPlace blank) {
  constexpr std::string_view kBlank = "<blk>", kSpaces = " \t\n\v\f\r";
  std::vector<std::string> symbols;
  std::set<std::string, std::less<>> taken = {"", std::string(kBlank)};
  const Vocabulary vocabulary = pieces_of(tokenizer);
  for (const Vocabulary::Piece& piece : vocabulary.pieces) {
    std::string symbol;
    for (const char byte : piece.text)
      symbol +=
          kSpaces.find(byte) == std::string_view::npos ? std::string_view(&byte, 1) : kWordStart;
    if (piece.type == Vocabulary::Type::kUnknown) symbol = "<unk>";
    // Readers refuse a symbol that is listed twice.
    while (!taken.insert(symbol).second) symbol += '#';
    symbols.push_back(symbol);
  }
  symbols.emplace(blank == BlankPlace::kFirst ? symbols.begin() : symbols.end(), kBlank);
  std::string list;
  for (size_t id = 0; id < symbols.size(); ++id)
    list += symbols[id] + " " + std::to_string(id) + "\n";
  return list;
}

}  // namespace headroom::interop
