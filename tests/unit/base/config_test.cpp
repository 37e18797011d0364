#include "base/error.h"
#include "base/random.h"
#include "base/units.h"
#include "formats/schema.h"
#include "tests/support/files.h"

namespace headroom {
namespace {

using test::refusal_of;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

struct Example {
  enum class Mode { kFast, kSafe };
  int steps = 10;
  double rate = 0.5;
  bool share = false;
  Mode mode = Mode::kFast;
  std::vector<fs::path> data;
  std::vector<int64_t> memory;

  void declare(Schema& schema) {
    schema.add("train.steps", steps, {1}, "");
    schema.add("train.rate", rate, {0, 1}, "");
    schema.add("cluster.share", share, "");
    schema.add_choice("mode", mode, {"fast", "safe"}, "");
    schema.add("data.train", data, "");
    schema.add_sizes("memory.device", memory, "");
  }
};

class Config : public testing::Test {
 protected:
  Example load(std::string_view yaml) const {
    return configured<Example>(read_settings(folder.write("a.yaml", yaml)));
  }
  test::TempFolder folder;
};

TEST_F(Config, ReadsNestedAndDottedKeys) {
  const Example example = load("train:\n  steps: 15_000\ntrain.rate: 1e-3\nmode: Safe\ncluster:\n");
  EXPECT_EQ(example.steps, 15000);
  EXPECT_EQ(example.rate, 1e-3);
  EXPECT_EQ(example.mode, Example::Mode::kSafe);
}

TEST_F(Config, MergesAnchoredSections) {
  const Settings settings = read_settings(folder.write(
      "merged.yaml",
      "a: &a {x: 1, y: 2}\nb: &b {y: 3, z: 4}\nc:\n  <<: [*a, *b]\n  x: 5\nd: {<<: *b}\n"));
  std::map<std::string, std::string> values;
  for (const Setting& setting : settings) values[setting.key] = value_text(setting);
  EXPECT_EQ(values["c.x"] + values["c.y"] + values["c.z"] + values["d.y"], "5243");
  EXPECT_EQ(values.size(), 9);
}

TEST_F(Config, ReadsFilesAsWindowsSavesThem) {
  EXPECT_EQ(load("\xEF\xBB\xBFtrain:\r\n  steps: '7'\r\n\r\n").steps, 7);
  EXPECT_EQ(load("# A comment\rtrain:\r  steps: 6\r").steps, 6);
  std::string utf16 = "\xFF\xFE";
  for (const char c : std::string_view("train:\r\n  steps: 8\r\n")) utf16 += {c, '\0'};
  EXPECT_EQ(load(utf16).steps, 8);
}

TEST_F(Config, NamesWhatIsHardToSee) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"train:\n\tsteps: 3\n", "a.yaml:2: this line is indented with a tab"},
      {"train:\n  steps:\u00A03\n  rate: 1\n", "a.yaml:2: this line has a no-break space"},
      {"train:\n\u00A0\u00A0steps: 3\n", "outside ASCII"},
      {"```yaml\nmode: fast\n```\n", "a.yaml:1: this is a Markdown fence"},
      {"mode: \u201Cfast\u201D\n", "curly quote"},
      {"train.rate: 0,5\n", "decimal point"},
      {"train.steps: 15,000\n", "no commas"},
      {"train: {rate: 0,5}\n", "decimal comma"},
      {"train:\n  steps:3\n", "space after each colon"}};
  for (const auto& each : cases) {
    EXPECT_THAT(refusal_of([&] { load(each.first); }), HasSubstr(each.second));
  }
}

TEST_F(Config, FindsAPathHoweverItsAccentsAndQuotesWereSaved) {
  const fs::path root = fs::canonical(folder.path());
  const auto found = [&](const std::string& path) {
    return load(fmt::format("data.train: {}/{}\n", root.string(), path)).data.at(0);
  };
  // A composed French folder, and a decomposed Tamil and Persian file in it.
  const std::string on_disk = "d'\u00E9t\u00E9 - 2/\u0B95\u0BC6\u0BBE \u0627\u0653";
  fs::create_directories(root / on_disk);
  EXPECT_EQ(found(on_disk), root / on_disk);
  EXPECT_EQ(found("d'e\u0301te\u0301 - 2/\u0B95\u0BCA \u0622"), root / on_disk);
  EXPECT_EQ(found("d\u2019\u00E9t\u00E9 \u2013 2/new"), root / "d'\u00E9t\u00E9 - 2/new");
  EXPECT_EQ(found("d'\u00E8t\u00E9 - 2"), root / "d'\u00E8t\u00E9 - 2");

  fs::create_directory(root / "d'e\u0301te\u0301 - 2");  // Now two look alike.
  EXPECT_EQ(found("d'e\u0301t\u00E9 - 2"), root / "d'e\u0301t\u00E9 - 2");
  EXPECT_EQ(found("d'e\u0301te\u0301 - 2"), root / "d'e\u0301te\u0301 - 2");
}

TEST_F(Config, AnyLayoutOfTheSameValuesGivesThem) {
  for (int trial = 0; trial < 200; ++trial) {
    const RandomKey key = RandomKey{}.derive(trial);
    int draws = 0;
    const auto one_of = [&](const std::vector<std::string>& choices) {
      return choices[key.below(choices.size(), draws++)];
    };
    const std::string newline = one_of({"\n", "\r\n", "\r"});
    const auto end = [&] { return one_of({"", " ", "\t", " # a: b", newline}) + newline; };
    const auto value = [&](auto number) {
      return fmt::format("{1}{0}{2}{0}", one_of({"", "'", "\""}), one_of({" ", "   "}), number);
    };
    const Example expected{.steps = 1 + static_cast<int>(key.below(1'000'000, 100)),
                           .rate = key.uniform(101)};
    const std::string steps = "steps:" + value(expected.steps),
                      rate = "rate:" + value(expected.rate);
    const std::string indent = one_of({" ", "  ", "    "});
    std::string text =
        one_of({"", "---" + end(), "# Notes" + end()}) +
        one_of({fmt::format("train.{}{}train.{}", steps, end(), rate),
                fmt::format("train:{0}{1}{2}{3}{1}{4}", end(), indent, rate, end(), steps),
                fmt::format("train: {{{}, {}}}", steps, rate)}) +
        one_of({"", end()});
    const std::string mark = one_of({"", "\xEF\xBB\xBF", "\xFF\xFE", "\xFE\xFF"});
    if (mark.size() == 2) {
      for (const char c : std::exchange(text, "")) {
        text += mark[0] == '\xFF' ? std::string{c, '\0'} : std::string{'\0', c};
      }
    }
    const Example found = load(mark + text);
    ASSERT_EQ(found.steps, expected.steps) << text;
    ASSERT_EQ(found.rate, expected.rate) << text;
  }
}

TEST_F(Config, AnyDamagedFileIsRefusedOrSurvivesBeingWrittenBack) {
  constexpr std::string_view kBytes("{}[]\"',:#&*!|>?%-\\\n\r\t .0\0\xFF", 26);
  for (int trial = 0; trial < 1000; ++trial) {
    const RandomKey key = RandomKey{}.derive(trial);
    std::string text = "train: {steps: 3}\nmode: safe\ndata:\n  train: [/a, '/b']\n";
    for (int i = 0; i <= trial % 3; ++i) {
      text.replace(key.below(text.size(), 3 * i), key.below(2, 3 * i + 1), 1,
                   kBytes[key.below(kBytes.size(), 3 * i + 2)]);
    }
    std::string resolved;
    try {
      resolved = to_yaml(settings_of(load(text)));
    } catch (const Error& error) {
      ASSERT_EQ(error.status(), ExitStatus::kRefused);
      ASSERT_THAT(error.what(), HasSubstr("a.yaml")) << text;
      continue;
    }
    ASSERT_EQ(to_yaml(settings_of(load(resolved))), resolved) << text;
  }
}

TEST_F(Config, NamesTheLineAndTheNearestKey) {
  EXPECT_THAT(refusal_of([&] { load("mode: fast\ntrain:\n  stpes: 3\n"); }),
              AllOf(HasSubstr("a.yaml:3"), HasSubstr("Did you mean train.steps?")));
  EXPECT_THAT(refusal_of([&] { load("rate: 1\n"); }), HasSubstr("Did you mean train.rate?"));
}

TEST_F(Config, RefusesValuesThatAKeyCannotTake) {
  for (const char* line : {"train.steps: 1.5", "train.steps: 0", "train.steps: 1e12",
                           "train.steps: [1]", "train.rate: 0,5", "train.rate: nan", "mode: slow",
                           "cluster.share: maybe", "memory.device: 22"}) {
    EXPECT_THAT(refusal_of([&] { load(line); }),
                AllOf(HasSubstr("a.yaml:1"), HasSubstr("must be")));
  }
}

TEST_F(Config, RefusesBrokenFiles) {
  EXPECT_THAT(refusal_of([&] { load("mode: fast\nmode: safe\n"); }), HasSubstr("already set"));
  EXPECT_THAT(refusal_of([&] { load("mode: fast\ndata.train: [a\n"); }), HasSubstr("valid YAML"));
  EXPECT_THAT(refusal_of([&] { load(",mode: fast"); }), HasSubstr("a stray character"));
  EXPECT_THAT(refusal_of([&] { load("mode: " + std::string(100'000, '[')); }),
              HasSubstr("valid YAML"));
  EXPECT_THAT(refusal_of([&] { load(""); }), HasSubstr("is empty"));
  EXPECT_THAT(refusal_of([&] { load("just words"); }), HasSubstr("key: value"));
  EXPECT_THAT(refusal_of([&] { load("a: &a\n  b: *a\n"); }), HasSubstr("aliases"));
  EXPECT_THAT(refusal_of([&] { load(std::string(2 * kMiB, '#')); }), HasSubstr("at most"));
  EXPECT_THAT(refusal_of([&] { read_settings(folder / "none"); }), HasSubstr("No such file"));
}

TEST_F(Config, OverridesStayTextAndSurviveTheResolvedFile) {
  const std::string awkward = (folder / "é: #1 'a', b=c.jsonl").string();
  const auto example = configured<Example>(
      {parse_override("data.train=" + awkward), parse_override("memory.device=[12GiB, 11GB]"),
       parse_override("train.steps=3"), parse_override("train.steps=")});
  const Example again = load(to_yaml(settings_of(example)));
  EXPECT_THAT(again.data, ElementsAre(awkward));
  EXPECT_THAT(again.memory, ElementsAre(12 * kGiB, 11'000'000'000));
  EXPECT_EQ(again.steps, 10);
}

TEST_F(Config, ListsDifferences) {
  EXPECT_THAT(differences(settings_of(Example{}), settings_of(Example{.steps = 4})),
              ElementsAre("train.steps: 10 -> 4"));
}

TEST(Units, ParsesAndFormats) {
  EXPECT_EQ(parse_bytes("1.5 gib"), 3 * kGiB / 2);
  EXPECT_EQ(parse_bytes("16G"), 16 * kGiB);
  EXPECT_EQ(parse_bytes("GiB"), std::nullopt);
  EXPECT_EQ(parse_bytes("-1GB"), std::nullopt);
  EXPECT_EQ(format_bytes(3 * kMiB / 2), "1.5 MiB");
  EXPECT_EQ(format_duration(185), "3 min 05 s");
}

}  // namespace
}  // namespace headroom
