#include <fstream>

#include "report/pages.h"
#include "tests/support/files.h"
#include "tests/unit/report/browser.h"
#include "train/setup/learner.h"

namespace headroom::report {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Markup, as a transcript, an id or a folder's name may hold it.
const std::string kTags = R"(<unk>"'&amp;<img>{}<!--)";
const std::string kEnds = "</script></pre></title></svg>";

class RunPage : public testing::Test {
 protected:
  void SetUp() override {
    write("run.json", "{}");
    write("config.yaml", "data: {train: " + kEnds + kTags + "}");
    write_steps(30);
    write("validation.jsonl", R"({"step":10,"loss":3,"wer":0.01,"cer":0.01,"data_fingerprint":1})"
                              "\n"
                              R"({"step":20,"loss":2,"wer":0.25,"cer":0.1,"data_fingerprint":2})"
                              "\n"
                              R"({"step":30,"loss":null,"wer":0.5,"cer":0.2,"data_fingerprint":2})"
                              "\n");
    write_line("incidents.jsonl", {{"incident", 1},
                                   {"step", 7},
                                   {"rank", 1},
                                   {"kind", kTags},
                                   {"action", kTags},
                                   {"utterances", {kTags}},
                                   {"message", kEnds + kTags},
                                   {"batch", "skipped/a"}});
    const Json sample = {{"id", kTags},
                         {"text", "one two three " + kTags},
                         {"hypothesis", "so one to three"},
                         {"word_errors", 3}};
    write_line("samples.jsonl", {{"step", 30}, {"spread", {sample}}, {"worst", Json::array()}});
    Json launch = {{"step", 30}, {"first_step", 1}, {"last_step", 90}, {"device", kTags}};
    for (int rank = 0; rank < 20; ++rank) {
      launch["ranks"].push_back({{"host", kTags},
                                 {"limit_bytes", 4 * kGiB},
                                 {"margin_bytes", 0},
                                 {"planned_bytes", 3 * kGiB},
                                 {"peak_bytes", 2 * kGiB + rank * 10 * kMiB},
                                 {"busy_seconds", 60}});
    }
    write_line("ranks.json", launch);
  }

  void write(const char* name, std::string_view text) const { folder.write(run / name, text); }
  void write_line(const char* name, const Json& json) const { write(name, json.dump() + "\n"); }
  void write_steps(int steps) const {
    std::ofstream file(run / "metrics.jsonl");
    for (int step = 1; step <= steps; ++step) {
      file << fmt::format(
          R"({{"step":{},"loss":{},"lr":0.1,"loss_scale":65536,"audio_seconds":50,"step_seconds":2,)"
          R"("compute_seconds":1.5,"waiting_seconds":0.5,"planned_bytes":3e9,"peak_bytes":2e9}})"
          "\n",
          step, 60.0 / step);
    }
  }

  // A fine-tuning on two sets, whose raw WER would choose another step than the normalised one.
  void write_normalized_scores() const {
    std::string lines;
    for (const auto& [step, wer] : {std::pair{0, 0.4}, {10, 0.1}, {20, 0.2}}) {
      Json score = {{"normalized_wer", wer}, {"wer", 1 - step / 100.0}, {"loss", 1}};
      score["normalized"] = {
          {"words", 100}, {"substitutions", 100 * wer}, {"wer_interval", {wer / 2, 2 * wer}}};
      Json record = score;
      record.update({{"step", step}, {"normalize", "basic"}});
      record["normalized"]["confusions"] = {
          {{"reference", kTags}, {"hypothesis", kEnds}, {"count", 3}}};
      for (const std::string& name : {kTags, kEnds}) {
        score["name"] = name;
        record["sets"].push_back(score);
      }
      lines += record.dump() + "\n";
    }
    write("validation.jsonl", lines);
  }

  test::TempFolder folder;
  fs::path run = folder / kTags;
};

TEST_F(RunPage, GivesTheRunsFigures) {
  EXPECT_THAT(
      run_page(run),
      AllOf(HasSubstr("of 90; 2 min 00 s to go"), HasSubstr("<b>25.00%</b><span>at step 20"),
            HasSubstr("<b>25</b><span>audio seconds"), HasSubstr("compute 75.0%"),
            HasSubstr("Loss scale"), HasSubstr("2.19 GiB"), Not(HasSubstr("<unk>"))));
}

TEST_F(RunPage, LeadsWithTheNormalisedRateBeforeAndAfter) {
  write_normalized_scores();
  write_line("samples.jsonl",
             {{"step", 20},
              {"normalize", "basic"},
              {"spread", {{{"text", "ONE, TWO! 今天 好"}, {"hypothesis", "one too 今天好"}}}}});
  EXPECT_THAT(run_page(run),
              AllOf(HasSubstr("<b>10.00%</b><span>at step 10; 40.00% before training"),
                    HasSubstr("5.00% to 20.00%"), HasSubstr("At the last validation, step 20"),
                    HasSubstr("one <del>too</del><ins>two</ins>今天好"), Not(HasSubstr("<unk>")),
                    Not(HasSubstr("has beaten"))));
}

TEST_F(RunPage, TellsWhetherTheRunIsGoingOn) {
  EXPECT_THAT(run_page(run), HasSubstr(">not running<"));
  write("live/holder", "");
  EXPECT_THAT(run_page(run), HasSubstr(">running<"));
  fs::last_write_time(run / "live/holder",
                      fs::file_time_type::clock::now() - std::chrono::hours(1));
  EXPECT_THAT(run_page(run), HasSubstr(">not running<"));
  write("finished", "30\n");
  EXPECT_THAT(run_page(run), HasSubstr(">finished<"));
}

TEST_F(RunPage, PassesOverAHalfWrittenLineAndNamesADamagedOne) {
  std::ofstream(run / "metrics.jsonl", std::ios::app) << R"({"step":31,"lo)";
  EXPECT_THAT(run_page(run), AllOf(HasSubstr("<b>30</b>"), Not(HasSubstr("damaged"))));
  std::ofstream(run / "metrics.jsonl", std::ios::app)
      << "\n[]\n\r\n{\"step\":32,\"loss\":\"x\"}\r\n";
  EXPECT_THAT(run_page(run),
              AllOf(HasSubstr("<b>32</b>"),
                    HasSubstr("metrics.jsonl:31 is damaged, and left out, with 1 more")));
}

TEST_F(RunPage, ShowsWhatThereIsWhateverIsMissingOrOfAnotherType) {
  for (const char* name : {"metrics.jsonl", "validation.jsonl", "incidents.jsonl", "samples.jsonl",
                           "ranks.json", "config.yaml"}) {
    write(
        name,
        R"({"step":1e300,"ranks":[7,{}],"spread":[null],"utterances":[1],"wer":[],"kind":2,)"
        R"("normalize":1,"normalized_wer":1,"normalized":{"confusions":[3],"wer_interval":[{},1]},"sets":[4,{}]})");
    EXPECT_THAT(run_page(run) + comparison_page({run, run}), Not(HasSubstr("nan"))) << name;
    fs::remove(run / name);
    EXPECT_THAT(run_page(run), testing::EndsWith("</html>\n")) << name;
  }
  EXPECT_THAT(run_page(run), HasSubstr("No step has been logged yet"));
  fs::remove(run / "run.json");
  EXPECT_THAT(test::refusal_of([&] { run_page(run); }), HasSubstr("no run folder"));
}

TEST_F(RunPage, DoesNotGrowWithTheRun) {
  write_steps(400);
  const size_t fullest = run_page(run).size();
  write_steps(51'200);
  const std::string page = run_page(run);
  EXPECT_THAT(page, HasSubstr("steps 51,073 to 51,200"));
  EXPECT_LT(page.size(), 2 * fullest);
}

// Every chart has something in it, and nothing that leaves it.
constexpr const char* kLayout = R"(
  const spills = [...document.querySelectorAll("svg")].filter((svg) => {
    const box = svg.querySelector(".series").getBBox(), view = svg.viewBox.baseVal;
    return box.width < view.width / 2 || box.y < 0 || box.y + box.height > view.height ||
           box.x + box.width > view.width;
  });
  const layout = {charts: document.querySelectorAll("svg").length, spills: spills.length,
                  scrolls: document.documentElement.scrollWidth > innerWidth};)";

Json layout_of(int charts) { return {{"charts", charts}, {"spills", 0}, {"scrolls", false}}; }

TEST_F(RunPage, InABrowserTextStaysTextAndThePointerReadsValues) {
  SKIP_WITHOUT_BROWSER();
  const Json seen = test::ask_browser(run_page(run), std::string(kLayout) + R"(
    const texts = (selector) => [...document.querySelectorAll(selector)].map((e) => e.textContent);
    const svg = document.querySelector("svg"), box = svg.getBoundingClientRect();
    svg.dispatchEvent(new PointerEvent("pointermove", {clientX: box.right, clientY: box.top}));
    return {layout, strays: texts("img, unk"), title: document.title, ids: texts(".id"),
            config: texts("pre"), wrong: texts("td del"), right: texts("td ins"),
            readout: texts(".readout div")};)",
                                      500);
  EXPECT_EQ(seen["layout"], layout_of(10));
  EXPECT_EQ(seen["strays"], Json::array());
  EXPECT_EQ(seen["title"], kTags + " · headroom");
  EXPECT_EQ(seen["ids"], Json::array({kTags, kTags}));
  EXPECT_EQ(seen["config"][0], test::contents_of(run / "config.yaml"));
  EXPECT_EQ(seen["wrong"], Json::array({"so", "to"}));
  EXPECT_EQ(seen["right"], Json::array({"two", kTags}));
  EXPECT_EQ(seen["readout"], Json::array({"step 30", "Training loss: 2"}));
}

TEST_F(RunPage, SeveralRunsLieOverEachOther) {
  const fs::path other = folder / "other";
  write("config.yaml", "train: {seed: 1, steps: 90}");
  fs::copy(run, other);
  write("config.yaml", "train: {seed: '<img>', steps: 90}");
  write_normalized_scores();
  const std::string page = comparison_page({run, other});
  EXPECT_THAT(page, AllOf(HasSubstr("<b>10.00%</b>"), HasSubstr("<b>25.00%</b>"),
                          HasSubstr("may not compare"), HasSubstr("train.seed"),
                          Not(HasSubstr("train.steps"))));
  EXPECT_THAT(test::refusal_of([&] { comparison_page(std::vector(17, other)); }),
              HasSubstr("Give fewer"));
  SKIP_WITHOUT_BROWSER();
  const std::string question = std::string(kLayout) + R"(
    return {layout, strays: document.querySelectorAll("img, unk").length,
            lines: [...document.querySelector("svg").querySelectorAll(".series")].map((e) => e.dataset.name)};)";
  const Json seen = test::ask_browser(page, question, 500);
  EXPECT_EQ(
      seen,
      Json({{"layout", layout_of(7)}, {"strays", 0}, {"lines", Json::array({kTags, "other"})}}));
  EXPECT_EQ(test::ask_browser(run_page(run), question, 500)["layout"], layout_of(12));
}

TEST(BenchmarkPage, KeepsTheProjectionApartAndRefusesOtherFiles) {
  const test::TempFolder folder;
  const Json rows = Json::parse(R"([{"ranks":1,"audio_seconds_per_second":10,"efficiency":1},
                                    {"ranks":2,"audio_seconds_per_second":18,"efficiency":0.9}])");
  const Json scaling = {{"weak", rows}, {"projection", {{"label", kTags}, {"weak", rows}}}};
  const std::string page = benchmark_page(
      {folder.write("scaling.json", scaling.dump()),
       folder.write("comm.json", R"({"results":[{"bytes":1024,"bus_bytes_per_second":1e8},
                                                {"bytes":4096,"bus_bytes_per_second":3e8}]})")});
  EXPECT_THAT(page, AllOf(HasSubstr("Efficiency, projected"), HasSubstr("90.00%"),
                          HasSubstr("size 4.0 KiB\t0.3"), Not(HasSubstr("<unk>"))));
  for (const char* text : {"", "[]", R"({"weak":[]})", "a log line\n{}"}) {
    EXPECT_THAT(test::refusal_of([&] { benchmark_page({folder.write("other.json", text)}); }),
                HasSubstr("other.json: this is not"));
  }
  SKIP_WITHOUT_BROWSER();
  EXPECT_EQ(test::ask_browser(page, std::string(kLayout) + "return layout;"), layout_of(5));
}

TEST(PlanPage, DrawsTheVeryMicroBatchThatSetsThePlan) {
  train::Config config =
      train::Recipe(test::source_folder() / "configs/fastconformer-large-tdt.yaml", {}).config();
  config.model.vocabulary = config.assumed_vocabulary();
  const train::TrainingGraph training_graph(config, {DeviceKind::kCuda, DType::kBf16});
  const plan::MemoryPlan plan = training_graph.plan(
      config, plan::assumed_workload(config.features, 15), {{3400 * kMiB, 0}, {80 * kGiB, 0}});
  std::map<int64_t, plan::Profile> profiles;
  for (const plan::RankPlan& rank : plan.ranks) {
    const auto layout =
        training_graph.planner.fit(plan.largest_batches.at(rank.limits.device), rank.arena.limit);
    if (!layout) FAIL();
    const plan::Profile& profile = profiles.emplace(rank.limits.device, *layout).first->second;
    const int64_t peak = profile.moments[profile.peak].bytes();
    int64_t held = 0;
    for (const plan::Profile::Holding& holding : profile.at_peak) held += holding.bytes;
    EXPECT_EQ(held, peak);
    EXPECT_LE(peak, profile.arena_bytes);
    EXPECT_LE(profile.arena_bytes, rank.arena.reserved);
    EXPECT_GT(peak, rank.arena.reserved / 2);
    EXPECT_EQ(profile.moments[profile.backward_start - 1].gradients, 0);
  }
  SKIP_WITHOUT_BROWSER();
  EXPECT_EQ(test::ask_browser(plan_page(kTags, "", plan, profiles),
                              std::string(kLayout) + "return layout;"),
            layout_of(2));
}

}  // namespace
}  // namespace headroom::report
