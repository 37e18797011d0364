#include "infer/guide/guide.h"

#include <numbers>
#include <numeric>

#include "base/unicode.h"
#include "data/text/characters.h"
#include "tests/support/files.h"

namespace headroom::infer {
namespace {

using testing::HasSubstr;

// `b c` is missing, so that `a b c` has no suffix of two words.
constexpr std::string_view kArpa = R"(
\data\
ngram 1=6
ngram 2=3
ngram 3=2

\1-grams:
-3	<unk>
-99	<s>	-0.5
-1.1	</s>
-0.7	a	-0.3
-0.9	bee	-0.2
-1.3	c	-0.1

\2-grams:
-0.4	<s> a	-0.05
-0.6	a bee	-0.07
-0.8	c </s>

\3-grams:
-0.01	<s> a bee
-0.02	a bee c

\end\
)";

class Guides : public testing::Test {
 protected:
  // What a search adds for this text in all.
  double bias(const GuideConfig& config, const std::string& text) const {
    const GuideTables tables(config, *tokenizer);
    const kernels::SearchGuide guide = tables.guide();
    kernels::GuideState state = guide.start();
    for (const int32_t token : tokenizer->encode(text)) state = guide.after(state, token);
    return guide.final_bias(state);
  }
  std::string refusal(const std::string& before, const std::string& after) const {
    std::string text(kArpa);
    const fs::path file =
        folder.write("bad.arpa", text.replace(text.find(before), before.size(), after));
    return test::refusal_of([&] { NgramModel{file}; });
  }

  test::TempFolder folder;
  fs::path arpa = folder.write("model.arpa", kArpa);
  std::unique_ptr<data::Tokenizer> tokenizer =
      data::character_tokenizer(code_points(" ,.ABCabcdeknorswy"));
};

TEST_F(Guides, ScoresBackOffAsTheFileSays) {
  const auto expect = [&](const std::vector<std::string>& words, std::vector<float> expected) {
    for (float& each : expected) each *= std::numbers::ln10_v<float>;
    EXPECT_THAT(NgramModel(arpa).scores(words),
                testing::Pointwise(testing::FloatNear(1e-5), expected));
  };
  expect({"a", "bee", "c"}, {-0.4, -0.01, -0.02, -0.8});
  expect({"a", "a", "bee", "a"}, {-0.4, -0.05 - 0.3 - 0.7, -0.6, -0.07 - 0.2 - 0.7, -0.3 - 1.1});
  expect({"zed", "c"}, {-0.5 - 3, -1.3, -0.8});
}

TEST_F(Guides, WhatIsPaidInAdvanceIsGivenBack) {
  const GuideConfig config{.arpa = arpa, .weight = 0.5, .word_bonus = 2, .unknown_penalty = 4};
  const double half = std::numbers::ln10 / 2;
  EXPECT_NEAR(bias(config, "A bee, C."), -1.23 * half + 3 * 2, 1e-5);
  EXPECT_NEAR(bias(config, "be c"), -5.6 * half + 2 * 2 - 4, 1e-5);
  EXPECT_NEAR(bias(config, "bend c"), -5.6 * half + 2 * 2 - 4 - 2, 1e-5);
}

TEST_F(Guides, OnlyWholeHotWordsEarnTheirBonus) {
  const GuideConfig config{
      .hot_words =
          folder.write("hot.txt", "\xEF\xBB\xBFNew  York\r\n\r\nyonkers\r\nnew york woods\r\n"),
      .hot_word_bonus = 1};
  for (const auto& [text, letters] : {std::pair("new york", 7),
                                      {"a new yorker", 0},
                                      {"renew york", 0},
                                      {"new yonkers.", 7},
                                      {"new new york wood", 7},
                                      {"new york woods yonkers", 19}})
    EXPECT_NEAR(bias(config, text), letters, 1e-5) << text;
}

TEST_F(Guides, ADamagedFileIsRefusedAtItsLine) {
  EXPECT_THAT(refusal("\\data\\", "mmap lm"), HasSubstr("not an ARPA file"));
  EXPECT_THAT(refusal("2=3", "2=4"), HasSubstr("bad.arpa:20: the header promises 4"));
  EXPECT_THAT(refusal("2=3", "2=2"), HasSubstr("bad.arpa:18"));
  EXPECT_THAT(refusal("2=3", "2=99999999999"), HasSubstr("more n-grams than"));
  EXPECT_THAT(refusal("-0.6", "x"), HasSubstr("no log-probability"));
  EXPECT_THAT(refusal("c </s>", "c d"), HasSubstr("`d` has no unigram"));
  EXPECT_THAT(refusal("a bee c", "c a c"), HasSubstr("no entry of their own"));
  EXPECT_THAT(refusal("\\end\\", ""), HasSubstr("ends before"));
}

}  // namespace
}  // namespace headroom::infer
