#include <random>

#include "base/text.h"
#include "report/page.h"
#include "report/trace.h"
#include "tests/support/files.h"

namespace headroom::report {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Spacing = Axis::Spacing;

TEST(Html, EscapesTextButNotMarkup) {
  const std::string text("<'a' & \"b\"> {}\0\xFF", 16);
  EXPECT_EQ(Html::of("<p>{}{}{}</p>", text, Html::of("<br>"), 3).markup(),
            "<p>&lt;&#39;a&#39; &amp; &quot;b&quot;&gt; {}\uFFFD\uFFFD<br>3</p>");
}

TEST(Trace, KeepsTheSpikeAndTheMeanOfAMillionSteps) {
  Trace trace;
  for (int step = 1; step <= 1'000'000; ++step) trace.add(step, step == 654'321 ? 1'000'001 : 1);
  const std::vector<Point> points = trace.means();
  EXPECT_LE(points.size(), 400);
  EXPECT_EQ(points.back().x, 1e6);
  EXPECT_EQ(trace.mean(), 2);
  EXPECT_EQ(trace.recent_mean(), 1);
  for (const Point& point : points) {
    const bool holds_spike = point.x >= 654'321 && point.x - trace.stride() < 654'321;
    EXPECT_EQ(point.high, holds_spike ? 1'000'001 : 1);
  }
}

std::vector<std::string> labels_of(Unit unit, Spacing spacing, double least, double greatest) {
  const Scale scale({"", unit, spacing}, least, greatest, 5);
  std::vector<std::string> labels;
  for (const Scale::Tick& tick : scale.ticks()) labels.push_back(tick.label);
  return labels;
}

TEST(Scale, HasRoundTicksInEachUnit) {
  EXPECT_THAT(labels_of(Unit::kBytes, Spacing::kFromZero, 1e9, 13e9),
              ElementsAre("0", "5 GiB", "10 GiB", "15 GiB"));
  EXPECT_THAT(labels_of(Unit::kShare, Spacing::kAutomatic, 0.004, 0.9),
              ElementsAre("0.1%", "1%", "10%", "100%"));
  EXPECT_THAT(labels_of(Unit::kCount, Spacing::kTight, 1, 1e6),
              ElementsAre("200k", "400k", "600k", "800k", "1M"));
  EXPECT_THAT(labels_of(Unit::kCount, Spacing::kTight, 1, 1), ElementsAre("1", "2"));
  EXPECT_THAT(labels_of(Unit::kCount, Spacing::kDoubling, 1, 6), ElementsAre("1", "2", "4", "8"));
}

TEST(Scale, HoldsItsValuesWhateverTheyAre) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): it must repeat.
  const auto any = [&] {
    return (static_cast<double>(random() % 40) - 5) * std::pow(10.0, random() % 61 - 30.0);
  };
  for (int trial = 0; trial < 20'000; ++trial) {
    const double a = any();
    const double b = trial % 7 == 0 ? a : any();
    const Scale scale({"", static_cast<Unit>(random() % 5), static_cast<Spacing>(random() % 4)},
                      std::min(a, b), std::max(a, b), 6);
    ASSERT_LE(scale.ticks().size(), 9) << a << " " << b;
    for (const double value : {a, b})
      ASSERT_NEAR(scale.share_of(value), 0.5, 0.5001) << a << " " << b;
  }
}

TEST(Chart, LeavesOutWhatIsNotFinite) {
  EXPECT_TRUE(draw({.series = {{"a", {{1, NAN}, {INFINITY, 2}}}}}).empty());
  EXPECT_THAT(draw({.series = {{"a", {{1, NAN}, {2, 1e308}, {3, 0}}}}}).markup(),
              testing::AllOf(HasSubstr("<circle"), Not(HasSubstr("nan")), Not(HasSubstr("inf"))));
}

}  // namespace
}  // namespace headroom::report
