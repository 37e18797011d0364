#include "data/text/character_counts.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/unicode.h"

namespace headroom::data {

int64_t CharacterCounts::add(std::string_view text) {
  // Most text is ASCII, which needs no decoding.
  size_t plain = 0;
  for (; plain < text.size() && static_cast<unsigned char>(text[plain]) < ascii_.size(); ++plain) {
    ++ascii_[static_cast<unsigned char>(text[plain])];
  }
  const std::vector<char32_t> rest = code_points(text.substr(plain));
  for (const char32_t each : rest) ++(each < ascii_.size() ? ascii_[each] : others_[each]);
  const auto added = static_cast<int64_t>(plain + rest.size());
  total_ += added;
  return added;
}

std::vector<CharacterCount> CharacterCounts::sorted() const {
  std::vector<CharacterCount> counts;
  for (char32_t character = 0; character < ascii_.size(); ++character) {
    if (ascii_[character] > 0) counts.push_back({character, ascii_[character]});
  }
  for (const auto& [character, count] : others_) counts.push_back({character, count});
  std::sort(counts.begin(), counts.end(), [](const CharacterCount& a, const CharacterCount& b) {
    return a.count != b.count ? a.count > b.count : a.character < b.character;
  });
  return counts;
}

std::string describe(const std::vector<CharacterCount>& counts) {
  constexpr size_t kShown = 20;
  std::vector<std::string> shown;
  for (const auto& [character, count] : counts) {
    if (shown.size() == kShown) {
      shown.push_back(fmt::format("and {} more", counts.size() - kShown));
      break;
    }
    shown.push_back(fmt::format("'{}' (U+{:04X}) x{}", to_utf8(character),
                                static_cast<uint32_t>(character), count));
  }
  return join(shown, ", ");
}

}  // namespace headroom::data
