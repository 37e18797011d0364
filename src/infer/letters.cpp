#include "infer/letters.h"

#include <algorithm>

#include "base/unicode.h"
#include "infer/scoring/scripts.h"

namespace headroom::infer {
namespace {

// This many tokens complete any character, even one that is spelled byte by byte.
constexpr size_t kContext = 8;

int64_t count_letters(const data::Tokenizer& tokenizer, std::span<const int32_t> ids) {
  const std::vector<char32_t> text = code_points(tokenizer.decode(ids));
  return std::ssize(text) - std::count(text.begin(), text.end(), U' ');
}

bool begins_another(const std::string& word, char32_t next) {
  if (!scoring::is_letter_or_number(next)) return false;
  const std::vector<char32_t> characters = code_points(word);
  const auto first = std::ranges::find_if(characters, scoring::is_letter_or_number);
  return first != characters.end() && scoring::parts_words(*first, next);
}

}  // namespace

// A token's text can depend on its neighbours. So each token is decoded together with them, and its
// text is what it adds to theirs.
std::vector<Letter> letters_of(const data::Tokenizer& tokenizer,
                               std::span<const nn::TimedLabel> labels, double offset,
                               double frame_seconds) {
  const std::vector<int32_t> ids = nn::ids_of(labels);
  std::vector<size_t> sources;  // The label of each letter.
  for (size_t i = 0; i < ids.size(); ++i) {
    const size_t before = std::min(i, kContext);
    const std::span<const int32_t> recent = std::span(ids).subspan(i - before, before + 1);
    const int64_t added =
        count_letters(tokenizer, recent) - count_letters(tokenizer, recent.first(before));
    sources.resize(std::max<int64_t>(std::ssize(sources) + added, 0), i);
  }
  std::vector<Letter> letters;
  bool starts_word = true;
  size_t counted = 0;  // The labels whose probabilities have gone to a letter.
  for (const char32_t character : code_points(tokenizer.decode(ids))) {
    if (character != U' ') {
      const nn::TimedLabel& label =
          letters.size() < sources.size() ? labels[sources[letters.size()]] : labels.back();
      letters.push_back({character, starts_word, offset + label.first * frame_seconds,
                         offset + label.end * frame_seconds});
      for (; counted < labels.size() && &labels[counted] <= &label; ++counted)
        letters.back().probability *= labels[counted].probability;
    }
    starts_word = character == U' ';
  }
  return letters;
}

void append_letters(std::span<const Letter> letters, std::vector<Word>& words) {
  for (const Letter& letter : letters) {
    if (words.empty()) {
      words.push_back({"", letter.start, letter.start});
    } else if (letter.starts_word || begins_another(words.back().text, letter.character)) {
      const double start = std::max(letter.start, words.back().start);
      words.back().end = std::min(words.back().end, start);
      words.push_back({"", start, start, letter.starts_word});
    }
    words.back().text += to_utf8(letter.character);
    // A model often gives a full stop only when the next sentence begins.
    const bool is_spoken = scoring::is_letter_or_number(letter.character) ||
                           scoring::is_combining_mark(letter.character);
    if (is_spoken || words.back().end == words.back().start)
      words.back().end = std::max(words.back().end, letter.end);
    words.back().confidence *= letter.probability;
  }
}

std::string text_of(std::span<const Word> words) {
  std::string text;
  for (const Word& word : words)
    text += (text.empty() || !word.follows_space ? "" : " ") + word.text;
  return text;
}

}  // namespace headroom::infer
