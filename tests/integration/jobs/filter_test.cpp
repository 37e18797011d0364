#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

class Filters : public Program {
 protected:
  static Json span(const char* file, double offset, double duration,
                   const std::string& text = "a word") {
    return {{"audio_filepath", file},
            {"offset", offset},
            {"duration", duration},
            {"text", text},
            {"confidence", 0.9}};
  }
  Words preparing(const std::string& store) const {
    return {"prepare", at("all.jsonl"), "--out", at(store)};
  }
};

TEST_F(Filters, EachEntryThatIsLeftOutIsListedWithItsReason) {
  const std::string sentence = "this sentence has more than enough words in it";
  std::vector<Json> all = {
      span("clip 0.wav", 0, 0.4),     span("clip 1.wav", 0, 0.1),
      span("clip 2.wav", 0, 0.6),     span("clip 3.wav", 0, 0.4, std::string(60, 'a')),
      span("clip 4.wav", 0, 0.4, ""), span("clip 5.wav", 0, 0.4),
      span("clip 6.wav", 0, 0.4),     span("copy.wav", 0, 0.4, "other"),
      span("clip 7.wav", 0.1, 0.3),   span("clip 8.wav", 0, 0.5, sentence),
      span("test copy.wav", 0, 0.3),  span("clip 7.wav", 0.3, 0.2)};
  all[5]["confidence"] = "0.49";
  all[6].erase("confidence");
  write_records("all.jsonl", all);
  write_records("test.jsonl",
                {span("clip 7.wav", 0, 0.3),
                 span("clip 9.wav", 0, 0.3, "This sentence has MORE than enough words in it.")});
  fs::copy_file(folder / "clip 0.wav", folder / "copy.wav");
  fs::copy_file(folder / "clip 7.wav", folder / "test copy.wav");
  EXPECT_THAT(run(0, preparing("whole")).out, HasSubstr("12 utterances"));

  const Words keys = {"filter.min_seconds=0.15",           "filter.max_seconds=0.55",
                      "filter.max_tokens_per_second=100",  "filter.min_tokens_per_second=1",
                      "filter.min=confidence=0.5",         "filter.duplicates=true",
                      "filter.overlap=" + at("test.jsonl")};
  const Finished finished = run(3, preparing("store") + keys);
  ASSERT_EQ(finished.status, 0) << finished.log;
  EXPECT_THAT(finished.out, testing::ContainsRegex("2 utterances.*0 skipped, 10 filtered out"));
  Words reasons;
  for (const Json& reject : records("store/rejects.jsonl"))
    reasons.push_back(
        fmt::format("{} {}", reject["line"].dump(), reject["reason"].get<std::string>()));
  EXPECT_THAT(reasons, testing::ElementsAre(
                           "2 filter.min_seconds", "3 filter.max_seconds",
                           "4 filter.max_tokens_per_second", "5 filter.min_tokens_per_second",
                           "6 filter.min", "7 filter.min", "8 filter.duplicates",
                           "9 filter.overlap", "10 filter.overlap", "11 filter.overlap"));

  fs::remove(folder / "store/shard-00000.h5");
  EXPECT_THAT(run(0, preparing("store") + keys).log, HasSubstr("has been made again"));
  EXPECT_THAT(run(0, preparing("store")).log, HasSubstr("other filters"));
  EXPECT_THAT(run(0, preparing("none") + Words{"filter.max=confidense=1"}).log,
              HasSubstr("12 by filter.max"));
  write_records("test.jsonl", {span("clip 9.wav", 0, 0.3), span("gone.wav", 0, 0.3, sentence)});
  EXPECT_THAT(run(0, preparing("leaky") + Words{keys.back()}).log, HasSubstr("test.jsonl:2"));
  EXPECT_THAT(run(0, preparing("tight") + Words{keys.back(), "data.on_bad=skip"}).out,
              HasSubstr("1 filtered out"));
}

}  // namespace
}  // namespace headroom::test
