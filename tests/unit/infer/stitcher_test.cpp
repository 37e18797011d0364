#include "infer/stitcher.h"

#include <gmock/gmock.h>

#include "base/unicode.h"

namespace headroom::infer {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::FieldsAre;

// Pieces, some of which are only a part of a character.
struct Pieces final : data::Tokenizer {
  std::vector<std::string> pieces = {" ", " the", "re", " caf", "\xE2", "\x82", "\xAC", "s"};

  int size() const override { return static_cast<int>(pieces.size()); }
  std::string piece(int32_t id) const override { return pieces[id]; }
  std::unique_ptr<Tokenizer> extended(std::span<const char32_t> /*more*/) const override {
    return nullptr;
  }
  int32_t unknown_id() const override { return 0; }
  std::vector<int32_t> split(std::string_view /*text*/) const override { return {}; }
  std::string decode(std::span<const int32_t> tokens) const override {
    std::string bytes;
    for (const int32_t token : tokens) bytes += pieces[token];
    std::string text;
    for (const char32_t character : code_points(bytes)) text += to_utf8(character);
    return normalize_text(text);
  }
  void save(const fs::path& /*folder*/) const override {}
};

TEST(Letters, GiveWordsTheTimesOfTheirTokens) {
  const std::vector<nn::TimedLabel> labels = {{1, 0, 1},   {2, 2, 6},   {3, 5, 6},   {0, 7, 8},
                                              {4, 10, 11}, {5, 11, 12}, {6, 12, 13}, {7, 14, 16},
                                              {0, 17, 18}, {1, 20, 21}, {0, 30, 31}};
  std::vector<Word> words;
  append_letters(letters_of(Pieces(), labels, 100, 0.5), words);
  const auto word = [](const char* text, double start, double end) {
    return FieldsAre(text, DoubleNear(start, 1e-9), DoubleNear(end, 1e-9), true, 1);
  };
  EXPECT_THAT(words, ElementsAre(word("there", 100, 102.5), word("caf", 102.5, 103),
                                 word("€s", 105, 108), word("the", 110, 110.5)));
}

TEST(Letters, OfAScriptWithoutSpacesAreWords) {
  std::vector<Letter> letters;
  for (const char32_t character : std::u32string(U"「今天」ok。ที่")) {
    const auto start = static_cast<double>(letters.size());
    letters.push_back({character, letters.empty(), start, start + 1});
  }
  std::vector<Word> words;
  append_letters(letters, words);
  std::vector<std::tuple<std::string, double, bool>> found;
  found.reserve(words.size());
  for (const Word& word : words) found.emplace_back(word.text, word.end, word.follows_space);
  // A word ends with its last letter, and not with its punctuation.
  EXPECT_EQ(found,
            (decltype(found){
                {"「今", 2, true}, {"天」", 3, false}, {"ok。", 6, false}, {"ที่", 10, false}}));
}

std::string text_of(const std::vector<Word>& words) {
  std::string text;
  for (const Word& word : words) text += word.text + " ";
  return text;
}

// Few words, so that they repeat, and now and then a pause that is longer than the overlap.
std::vector<Letter> speak(RandomKey key, bool spaces) {
  const std::vector<std::string> vocabulary = {"two", "three", "a", "eleven"};
  std::vector<Letter> letters;
  double time = 0;
  for (int word = 0; word < 400; ++word) {
    const float pause = key.uniform(2 * word);
    if (spaces) time += pause > 0.98 ? 20 : pause * pause;
    bool starts_word = spaces || word == 0;
    for (const char character : vocabulary[key.below(4, 2 * word + 1)]) {
      letters.push_back(
          {char32_t(character), std::exchange(starts_word, false), time, time + 0.08});
      time += 0.08;
    }
    time += 0.1;
  }
  return letters;
}

// A window has the times a little wrong, and hears nonsense in its first and last second.
std::vector<Letter> hear(const std::vector<Letter>& speech, double start, double end, bool is_last,
                         double shift) {
  std::vector<Letter> letters;
  for (Letter letter : speech) {
    if (letter.start < start || letter.start >= end) continue;
    if ((start > 0 && letter.start < start + 1) || (!is_last && letter.start > end - 1)) {
      letter.character = start > 0 && letter.start < start + 1 ? U'<' : U'>';
    }
    letter.start += shift;
    letter.end += shift;
    letter.starts_word |= letters.empty();
    letters.push_back(letter);
  }
  return letters;
}

TEST(Stitcher, NeitherDoublesNorLosesWords) {
  Stitcher stitcher;
  for (int seed = 0; seed < 20; ++seed) {
    const RandomKey key = RandomKey{}.derive(seed);
    const std::vector<Letter> speech = speak(key, seed % 4 != 0);
    bool is_last = false;
    for (int window = 0; !is_last; ++window) {
      const double start = 12 * window;
      is_last = start + 16 > speech.back().end;
      const double shift = 0.16 * key.derive(0).uniform(window);
      stitcher.add(hear(speech, start, start + 16, is_last, shift), start, start + 16);
    }
    std::vector<Word> expected;
    append_letters(speech, expected);
    EXPECT_EQ(text_of(stitcher.finish()), text_of(expected)) << "seed " << seed;
  }
}

TEST(Stitcher, TakesOneReadingOfAWordThatTheWindowsDispute) {
  const auto spelled = [](const std::vector<std::pair<std::string, double>>& words) {
    std::vector<Letter> letters;
    for (const auto& [text, start] : words) {
      for (size_t i = 0; i < text.size(); ++i) {
        const double time = start + 0.02 * static_cast<double>(i);
        letters.push_back({char32_t(text[i]), i == 0, time, time + 0.02});
      }
    }
    return letters;
  };
  for (const double early : {7.9, 8.05}) {
    Stitcher stitcher;
    stitcher.add(spelled({{"one", 7.5}, {"six", early}, {"ten", 8.4}}), 0, 10);
    stitcher.add(spelled({{"one", 7.5}, {"two", 15.95 - early}, {"ten", 8.4}}), 6, 16);
    EXPECT_THAT(text_of(stitcher.finish()), testing::AnyOf("one six ten ", "one two ten "));
  }
}

}  // namespace
}  // namespace headroom::infer
