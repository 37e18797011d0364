#include "infer/scoring/error_rate.h"

#include <fmt/core.h>

#include <random>

#include "base/text.h"
#include "infer/scoring/leaderboard.h"
#include "infer/scoring/short_names.h"
#include "tests/support/files.h"

namespace headroom::scoring {
namespace {

using testing::ElementsAre;

TEST(Edits, KeepBothTextsWithTheFewestErrors) {
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed): it must repeat.
  for (int trial = 0; trial < 1000; ++trial) {
    std::array<std::vector<char32_t>, 2> letters;
    std::array<std::vector<std::string>, 2> words, aligned;
    for (int side = 0; side < 2; ++side) {
      letters[side].resize(random() % (trial % 5 == 0 ? 200 : 9));
      for (char32_t& letter : letters[side])
        words[side].push_back(std::to_string(letter = random() % 4));
    }
    size_t errors = 0;
    for (const WordPair& pair : align(words[0], words[1])) {
      if (!pair.wanted.empty()) aligned[0].push_back(pair.wanted);
      if (!pair.heard.empty()) aligned[1].push_back(pair.heard);
      errors += pair.wanted != pair.heard ? 1 : 0;
    }
    ASSERT_EQ(aligned, words);
    ASSERT_EQ(errors, edit_distance(letters[0], letters[1]));
    ASSERT_EQ(errors, count_edits(letters[0], letters[1]));
  }
}

// Five hours of speech, whose whole table of distances would take 10 GB.
TEST(Edits, AlignHoursOfSpeech) {
  std::vector<std::string> reference, hypothesis;
  for (int i = 0; i < 50'000; ++i) {
    reference.push_back(std::to_string(i));
    if (i % 100 != 0) hypothesis.push_back(i % 100 == 50 ? "wrong" : reference.back());
    if (i % 1000 == 975) hypothesis.emplace_back("extra");
  }
  const std::vector<WordPair> pairs = align(reference, hypothesis);
  EXPECT_EQ(std::ranges::count(pairs, "", &WordPair::heard), 500);
  EXPECT_EQ(std::ranges::count(pairs, "wrong", &WordPair::heard), 500);
  EXPECT_EQ(std::ranges::count(pairs, "", &WordPair::wanted), 50);
}

TEST(Tally, CountsTheRawAndTheNormalisedErrors) {
  const Tally tally = Tally::of("So, the  café is OPEN", "the cafe is open now", Normalize::kBasic);
  EXPECT_EQ(tally.raw.wer(), 4.0 / 5);
  const ErrorCounts& counts = tally.normalized;
  EXPECT_EQ(std::tuple(counts.substitutions, counts.deletions, counts.insertions),
            std::tuple(1, 1, 1));
  EXPECT_EQ(counts.wer(), 3.0 / 5);
  EXPECT_EQ(counts.cer(), 8.0 / 19);
  EXPECT_EQ(Tally::of("café", "cafe\u0301", Normalize::kNone).raw.character_errors, 0);
}

TEST(Tally, LeavesOutTheSpacesOfAScriptThatHasNone) {
  const Tally tally = Tally::of("今天 天气 很 好", "今天天气很差", Normalize::kBasic);
  EXPECT_EQ(tally.normalized.cer(), 1.0 / 6);
  EXPECT_EQ(tally.normalized.wer(), 1.0 / 6);
  EXPECT_EQ(tally.raw.cer(), 4.0 / 9);
}

TEST(Tally, ReferencesWithoutWordsHaveNoRateYetTheirInsertionsCount) {
  Tally tally = Tally::of("<noise>", "a b", Normalize::kBasic);
  EXPECT_EQ(tally.normalized.wer(), std::nullopt);
  EXPECT_EQ(tally.normalized.cer(), std::nullopt);
  tally += Tally::of("ignore_time_segment_in_scoring", "c d e", Normalize::kBasic);
  tally += Tally::of("w x y z", "w x y z", Normalize::kBasic);
  EXPECT_EQ(tally.normalized.wer(), 0.5);
  EXPECT_EQ(tally.wer_interval(), std::nullopt);
}

TEST(Tally, ListsTheCommonestConfusions) {
  const Tally tally = Tally::of("b x c x b x a x", "d x x d x e x", Normalize::kBasic);
  EXPECT_THAT(tally.commonest_confusions(2),
              ElementsAre(std::pair(WordPair{"b", "d"}, int64_t{2}),
                          std::pair(WordPair{"a", "e"}, int64_t{1})));
}

// A fifth of the utterances are hard, so errors are not independent. The true WER is 14%.
TEST(Tally, TheIntervalHoldsTheTrueRateNineteenTimesInTwenty) {
  std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed): it must repeat.
  int held = 0;
  for (int trial = 0; trial < 400; ++trial) {
    Tally tally;
    for (int utterance = 0; utterance < 200; ++utterance) {
      const int64_t words = 1 + random() % 20;
      const unsigned percent = random() % 5 == 0 ? 50 : 5;
      int64_t errors = 0;
      for (int word = 0; word < words; ++word) errors += random() % 100 < percent ? 1 : 0;
      tally +=
          {.normalized = {words, errors}, .utterances_by_errors_and_words = {{{errors, words}, 1}}};
    }
    const auto [low, high] = tally.wer_interval().value_or(std::pair(0.0, 0.0));
    held += low <= 0.14 && 0.14 <= high ? 1 : 0;
  }
  fmt::print("it holds the rate in {} of 400 trials\n", held);
  EXPECT_NEAR(held, 380, 13);  // Three standard deviations.
}

TEST(Tally, AFewRightWordsDoNotProveARateOfZero) {
  Tally tally;
  for (int i = 0; i < 10; ++i) tally += Tally::of("a b c", "a b c", Normalize::kBasic);
  EXPECT_EQ(tally.wer_interval(), std::pair(0.0, 0.1));
}

Standing standing_of(const char* line) { return Standing(nlohmann::ordered_json::parse(line)); }

TEST(Leaderboard, RanksByTheNormalisedRateAndThenByTheLoss) {
  Leaderboard board;
  EXPECT_TRUE(board.add(
      standing_of(R"({"step":0,"normalize":"basic","normalized_wer":0.1,"wer":1.0,"loss":9})")));
  EXPECT_FALSE(board.add(
      standing_of(R"({"step":1,"normalize":"basic","normalized_wer":0.3,"wer":0.3,"loss":1})")));
  EXPECT_FALSE(
      board.add(standing_of(R"({"step":2,"normalize":"basic","normalized_wer":0.1,"loss":null})")));
  EXPECT_TRUE(
      board.add(standing_of(R"({"step":3,"normalize":"basic","normalized_wer":0.1,"loss":8})")));
  EXPECT_FALSE(board.add(standing_of(
      R"({"step":4,"normalize":"basic","normalized_wer":null,"loss":0,"data_fingerprint":1})")));
  EXPECT_THAT(board.leading_steps(), ElementsAre(3));
}

TEST(Leaderboard, KeepsALeaderForEachNormalisationAndComparesThemByTheRawRate) {
  Leaderboard board;
  const auto best_after = [&](const char* line) {
    board.add(standing_of(line));
    const std::optional<Standing> best = board.best_beside(standing_of(line));
    return best ? best->step : -1;
  };
  EXPECT_EQ(best_after(R"({"step":1,"wer":0.4,"loss":1})"), 1);
  EXPECT_EQ(best_after(R"({"step":2,"normalize":"basic","normalized_wer":0.2,"wer":0.5,"loss":1})"),
            1);
  EXPECT_EQ(best_after(R"({"step":3,"normalize":"basic","normalized_wer":0.1,"wer":0.3,"loss":1})"),
            3);
  EXPECT_EQ(best_after(R"({"step":4,"normalize":"english","normalized_wer":0,"wer":0.9,"loss":1})"),
            3);
  EXPECT_EQ(best_after(R"({"step":5,"wer":0.9,"data_fingerprint":7})"), 5);
  EXPECT_THAT(board.leading_steps(), ElementsAre(1, 3, 4, 5));
}

TEST(ShortNames, TellPathsApart) {
  EXPECT_THAT(short_names({"/a/x/dev.tsv", "/a/y/dev.tsv", "/a/store/", "/a/./store", "/y/dev.tsv",
                           "/e\033"}),
              ElementsAre("x/dev.tsv", "a/y/dev.tsv", "store", "store (2)", "/y/dev.tsv", "e"));
}

}  // namespace
}  // namespace headroom::scoring
