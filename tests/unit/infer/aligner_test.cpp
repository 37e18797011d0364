#include "infer/align/aligner.h"

#include <gmock/gmock.h>

#include <sstream>

#include "base/text.h"
#include "base/unicode.h"
#include "data/text/characters.h"

namespace headroom::infer {
namespace {

// What a sure CTC model makes of some speech: a letter in every third frame.
class Alignments : public testing::Test {
 protected:
  static constexpr double kFrameSeconds = 0.02;

  void add_frame(int32_t token) {
    frames.times.push_back(seconds());
    frames.tokens.push_back({tokenizer->size(), token < 0 ? 0.0F : -12.0F});
    frames.tokens.push_back({token < 0 ? 0 : token, token < 0 ? -12.0F : 0.0F});
    frames.tokens.push_back({0, -13});
  }
  double seconds() const { return static_cast<double>(frames.size()) * kFrameSeconds; }

  // A sentence, and then a pause.
  void say(const std::string& sentence) {
    std::istringstream words(sentence);
    for (std::string word; words >> word;) {
      heard.push_back({word, seconds(), 0});
      for (const int32_t letter : tokenizer->encode(word)) {
        for (const int32_t token : {letter, -1, -1}) add_frame(token);
      }
      heard.back().end = seconds() - 2 * kFrameSeconds;
      for (const int32_t token : {tokenizer->encode("a b")[1], -1}) add_frame(token);
    }
    for (int i = 0; i < 30; ++i) add_frame(-1);
  }
  static std::string sentence(int number) {
    std::vector<std::string> words(7);
    for (int i = 0; i < 7 * 5; ++i)
      words[i / 5] += static_cast<char>('a' + RandomKey{}.derive(number).below(26, i));
    return join(words, " ");
  }
  Alignment align(const std::vector<std::string>& sentences, double most_seconds = 4) const {
    return Aligner(*tokenizer, {most_seconds})
        .align(join(sentences, " "), heard, frames, seconds());
  }
  static std::vector<std::string> texts_of(const Alignment& alignment) {
    std::vector<std::string> texts;
    texts.reserve(alignment.pieces.size());
    for (const Passage& piece : alignment.pieces) texts.push_back(text_of(piece.words));
    return texts;
  }

  std::unique_ptr<data::Tokenizer> tokenizer =
      data::character_tokenizer(code_points(" abcdefghijklmnopqrstuvwxyz"));
  Frames frames{.listed = 3, .seconds_each = kFrameSeconds};
  std::vector<Word> heard;
};

TEST_F(Alignments, PiecesEndInPausesAndWordsKeepTheirTimes) {
  std::vector<std::string> written;
  for (int i = 0; i < 40; ++i) say(written.emplace_back(sentence(i)));
  const Alignment found = align(written);
  ASSERT_EQ(texts_of(found), written);
  auto word = heard.begin();
  for (const Passage& piece : found.pieces) {
    EXPECT_EQ(piece.fields, Json({{"score", 1}}));
    for (const Word& each : piece.words) {
      EXPECT_NEAR(each.start, word->start, 1e-9);
      EXPECT_NEAR(each.end, word++->end, 1e-9);
    }
  }
}

TEST_F(Alignments, MinutesOfStraySpeechOrTextSpoilNoPiece) {
  std::vector<std::string> written, both, unspoken;
  for (int i = 0; i < 300; ++i) {
    const bool is_said = i >= 2 && (i < 150 || i >= 230),
               is_written = i < 20 || (i >= 100 && i < 298);
    if (is_said) say(sentence(i));
    if (is_written) written.push_back(sentence(i));
    if (is_written) (is_said ? both : unspoken).push_back(sentence(i));
  }
  const Alignment found = align(written);
  EXPECT_EQ(texts_of(found), both);
  std::vector<std::string> reported;
  for (const Passage& piece : found.pieces) {
    EXPECT_LE(piece.end - piece.start, 3.2);
    if (piece.fields.contains("unspoken")) reported.push_back(piece.fields["unspoken"]);
  }
  EXPECT_EQ(join(reported, " "), join(unspoken, " "));
  EXPECT_TRUE(found.has_unspoken_text && found.has_unwritten_speech);
}

TEST_F(Alignments, WrongTextGetsAPieceOfItsOwnWithALowScore) {
  for (const int i : {0, 1, 2}) say(sentence(i));
  const std::vector<std::string> written = {sentence(0), sentence(9), sentence(2)};
  const Alignment found = align(written, 20);
  ASSERT_EQ(texts_of(found), written);
  EXPECT_EQ(found.pieces[0].fields["score"], 1);
  EXPECT_LT(found.pieces[1].fields["score"], 0.1);
  EXPECT_EQ(found.pieces[2].fields["score"], 1);
}

TEST_F(Alignments, TextThatIsNowhereGivesNoPiece) {
  say(sentence(0));
  EXPECT_THAT(align({sentence(9)}).pieces, testing::IsEmpty());
  EXPECT_THAT(align({"совсем другой текст"}).pieces, testing::IsEmpty());
  EXPECT_THAT(texts_of(align({sentence(0), "совсем другой текст"})),
              testing::ElementsAre(sentence(0)));
}

TEST(Words, ALateFullStopDoesNotFillThePause) {
  std::vector<Word> words;
  append_letters(std::vector<Letter>{{U'a', true, 1, 2}, {U'.', false, 8, 9}, {U'b', true, 9, 10}},
                 words);
  EXPECT_EQ(words.at(0).end, 2);
}

TEST_F(Alignments, NumbersSignsAndMisheardWordsStayInTheirPlace) {
  say("in nineteen eighty four we red the book");
  const std::string written = "— In 1984, we read – “THE” book.";
  const Alignment found = align({written}, 20);
  ASSERT_THAT(texts_of(found), testing::ElementsAre(written));
  const Word& number = found.pieces[0].words[1];
  EXPECT_NEAR(number.start, heard[1].start, 0.05);
  EXPECT_NEAR(number.end, heard[3].end, 0.2);
}

}  // namespace
}  // namespace headroom::infer
