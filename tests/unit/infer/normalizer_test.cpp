#include "infer/scoring/normalizer.h"

#include <random>

#include "base/text.h"
#include "base/unicode.h"
#include "tests/support/files.h"

namespace headroom::scoring {
namespace {

using Rewritings = std::vector<std::pair<std::string, std::string>>;

void expect_rewritten(Normalize how, const Rewritings& cases) {
  for (const auto& [text, words] : cases) {
    const ComparedWords compared(text, text, how);
    EXPECT_EQ(join(compared.reference, " "), words) << text;
    EXPECT_EQ(compared.hypothesis, compared.reference) << text;
  }
}

TEST(Normalizer, NoneOnlySplitsAtSpaces) {
  expect_rewritten(Normalize::kNone,
                   {{" Hello,\t<SIL>  今天\u00A0x ", "Hello, <SIL> 今天 x"}, {"", ""}});
}

TEST(Normalizer, BasicFoldsCaseAndDropsPunctuationAndTags) {
  expect_rewritten(Normalize::kBasic,
                   {{"“Well-known,” he said… (twice)!", "well known he said twice"},
                    {"¿Qué? «Ça» ♪", "qué ça"},
                    {"<SIL>one [door slams] two{cough}<unk> ⁇", "one two"},
                    {"a < b and c > d [e", "a b and c d e"},
                    {"We’ll see the boys' 'dog', don´t", "we'll see the boys dog don't"},
                    {"3.5, 10:30. a.b col·legi", "3.5 10:30 a b col·legi"},
                    {"STRASSE Straße ΟΔΟΣ οδος ﬁn ＡＢ１", "strasse strasse οδοσ οδοσ fin ab1"},
                    {"İzmir cafe\u0301 so\u00ADft", "izmir café soft"},
                    {"IGNORE_TIME_SEGMENT_IN_SCORING", ""}});
}

TEST(Normalizer, KeepsCombiningMarks) {
  for (const Normalize how : {Normalize::kBasic, Normalize::kEnglish}) {
    expect_rewritten(how, {{"தமிழ் ஒரு மொழி.", "தமிழ் ஒரு மொழி"},
                           {"मैं हिन्दी बोलता हूँ।", "मैं हिन्दी बोलता हूँ"},
                           {"كَتَبَ، שָׁלוֹם", to_nfc("كَتَبَ שָׁלוֹם")}});
  }
}

TEST(Normalizer, ADotlessIInEitherTextMeansTurkishCapitals) {
  const ComparedWords compared("IŞIK İzmir", "ışık izmir", Normalize::kBasic);
  EXPECT_THAT(compared.reference, testing::ElementsAre("ışık", "izmir"));
  EXPECT_EQ(compared.hypothesis, compared.reference);
  expect_rewritten(Normalize::kBasic, {{"sık sik", "sık sik"}, {"I SIT", "i sit"}});
}

TEST(Normalizer, EachCharacterOfAScriptWithoutSpacesIsAWord) {
  expect_rewritten(Normalize::kBasic,
                   {{"今天 天气，用iPhone 15拍。", "今 天 天 气 用 iphone 15 拍"},
                    {"コーヒーをﾊﾟﾝ", "コ ー ヒ ー を パ ン"},
                    {"ที่นี่ดี", "ที่ นี่ ดี"},
                    {"한국어 문장", "한국어 문장"}});
  EXPECT_EQ(text_of({"用", "iphone", "15", "拍", "照"}, Normalize::kBasic), "用iphone 15拍照");
  EXPECT_EQ(text_of({"拍", "照"}, Normalize::kNone), "拍 照");
}

TEST(Normalizer, EnglishSettlesContractionsTitlesAndSpellings) {
  expect_rewritten(
      Normalize::kEnglish,
      {{"I'm sure they won’t, and we cannot", "i am sure they will not and we can not"},
       {"She's been; it's John's. Let's", "she has been it is john's let us"},
       {"he'd gone, he'd go, he'd walked, I'd need",
        "he had gone he would go he had walked i would need"},
       {"You shouldn't've, can't've; ain't", "you should not have can not have ain't"},
       {"Um, Mr. & Mrs. Brontë, uh, OK", "mister and missus bronte okay"},
       {"favourite theatres realised travelling grey", "favorite theaters realized traveling gray"},
       {"our hours, four acres, surprised, calling", "our hours 4 acres surprised calling"}});
}

TEST(Normalizer, EnglishGivesANumberOneForm) {
  const std::vector<std::pair<std::string, std::vector<std::string>>> forms = {
      {"21", {"twenty-one", "21"}},
      {"105", {"a hundred and five", "one hundred five", "one oh five"}},
      {"1984", {"nineteen eighty-four", "one thousand nine hundred and eighty four", "1,984"}},
      {"2005", {"two thousand and five", "twenty oh five"}},
      {"1500", {"fifteen hundred", "1.5 thousand"}},
      {"1980s", {"nineteen eighties", "1980s", "1980's"}},
      {"2500000", {"two and a half million", "two point five million", "2,500,000", "2.5 million"}},
      {"250000", {"two hundred and fifty thousand", "250 thousand"}},
      {"3.05", {"three point oh five", "3.05"}},
      {"0.25%", {"zero point two five percent", "0.25 per cent", "0.25%"}},
      {"the 21st 112th", {"the twenty first, one hundred and twelfth", "the 21st, 112th"}},
      {"$2.50", {"two dollars and fifty cents", "$2.50"}},
      {"$0.05", {"five cents", "$0.05"}},
      {"a £5 note", {"a five pound note", "a £5.00 note"}},
      {"$3000000", {"three million dollars", "$3 million"}},
      {"1030 pm", {"ten thirty p m", "10:30 P.M.", "10:30pm"}},
      {"10 am", {"ten a m", "10:00 AM"}},
      {"911", {"nine one one", "9-1-1", "911"}},
      {"100 and 200", {"one hundred and two hundred", "100 and 200"}},
      {"1000 and 2000", {"one thousand and two thousand", "1,000 and 2,000"}},
      {"1 2nd", {"one second", "1 second"}},
      {"oh a point in percent of mp3 1.2.3", {"Oh, a point in % of MP3 1.2.3"}}};
  for (const auto& [expected, texts] : forms) {
    for (const std::string& text : texts) expect_rewritten(Normalize::kEnglish, {{text, expected}});
  }
}

TEST(Normalizer, AnyTextGivesWordsWithoutSpaces) {
  const std::vector<std::string> pieces = {
      " ",          " ",       " ",        "1",
      "0",          ":00",     ",",        ".",
      "'",          "n't",     "'s",       "<",
      ">",          "[",       "]",        "$",
      "%",          "\xFF",    "\u0301",   "好",
      "ı",          "am",      " a ",      " and ",
      " point ",    " oh ",    " ninety ", " hundred ",
      " trillion ", " first ", " cents ",  std::string(1, '\0')};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): it must repeat.
  for (int trial = 0; trial < 5000; ++trial) {
    std::string text;
    for (size_t count = random() % 12; count > 0; --count) text += pieces[random() % pieces.size()];
    for (const Normalize how : {Normalize::kBasic, Normalize::kEnglish, Normalize::kNone}) {
      for (const std::string& word : ComparedWords(text, "", how).reference)
        ASSERT_TRUE(!word.empty() && word.find(' ') == std::string::npos && is_utf8(word)) << text;
    }
  }
}

}  // namespace
}  // namespace headroom::scoring
