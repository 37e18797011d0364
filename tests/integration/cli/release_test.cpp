#include <algorithm>
#include <cctype>
#include <cmath>
#include <set>

#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

Words release_names() {
  Words names;
  for (const auto& entry : fs::directory_iterator(source_folder() / "tests/releases")) {
    if (entry.is_directory()) names.push_back(entry.path().filename());
  }
  std::sort(names.begin(), names.end());
  return names;
}

// Every field that the release gave must be there, with fractions equal to `limit` relative. A
// later program may add fields.
void expect_as_released(const Json& found, const Json& expected, double limit,
                        const std::string& where) {
  if (expected.is_object()) {
    for (const auto& field : expected.items()) {
      ASSERT_TRUE(found.contains(field.key())) << where << " lacks " << field.key();
      expect_as_released(found[field.key()], field.value(), limit, where + "." + field.key());
    }
  } else if (expected.is_array()) {
    ASSERT_EQ(found.size(), expected.size()) << where;
    for (size_t i = 0; i < expected.size(); ++i)
      expect_as_released(found.at(i), expected[i], limit, fmt::format("{}[{}]", where, i));
  } else if (expected.is_number_float() && found.is_number()) {
    const double value = expected;
    EXPECT_NEAR(found.get<double>(), value, limit * std::abs(value)) << where;
  } else {
    EXPECT_EQ(found, expected) << where;
  }
}

// Works on a copy of what one release wrote; tests/releases/README.md describes it.
class Release : public Program, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    restore(".");
    expected = Json::parse(contents_of(folder / "expected.json"));
  }

  void restore(const std::string& name) const {
    if (name != ".") fs::remove_all(folder / name);
    fs::copy(source_folder() / "tests/releases" / GetParam() / name, folder / name,
             fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  }

  // The paths in expected.json count from the copy.
  Finished run_here(int ranks, const Words& arguments) const {
    return execute(Words{"env", "-C", at(".")} + launcher(ranks) + Words{PROGRAM} + arguments);
  }

  // The folders that hold a file of this name.
  std::set<std::string> folders_with(const std::string& file) const {
    std::set<std::string> names;
    for (const auto& entry : fs::recursive_directory_iterator(at("."))) {
      if (entry.path().filename() == file)
        names.insert(entry.path().parent_path().lexically_relative(at(".")));
    }
    return names;
  }

  std::set<std::string> listed(const char* list, const char* key) const {
    std::set<std::string> names;
    for (const Json& item : expected.at(list)) names.insert(item.at(key).get<std::string>());
    return names;
  }

  void expect_to_resume(const Json& stopped, int ranks, const std::string& config) const {
    const std::string name = stopped.at("name");
    SCOPED_TRACE(fmt::format("{} on {} ranks", config, ranks));
    restore(name);
    Json lines;
    for (const char* kind : {"metrics", "validation", "incidents"})
      lines[kind] = records(fmt::format("{}/{}.jsonl", name, kind));

    const Finished finished = run_here(ranks > 1 ? ranks : 0,
                                       Words{"train", config, "train.stop_after=0", "--out", name} +
                                           stopped.at("arguments").get<Words>());
    ASSERT_EQ(finished.status, 0) << finished.log;
    EXPECT_TRUE(fs::exists(folder / name / "finished"));
    EXPECT_TRUE(fs::exists(folder / name / "best/"));

    for (const auto& earlier : lines.items()) {
      const std::string file = fmt::format("{}/{}.jsonl", name, earlier.key());
      const std::vector<Json> found = records(file);
      ASSERT_GE(found.size(), earlier.value().size()) << file;
      const auto first_new = found.begin() + std::ssize(earlier.value());
      expect_as_released(std::vector(found.begin(), first_new), earlier.value(), 0, file);
      std::vector<Json> added(first_new, found.end());
      // A busy machine may make a rank slow. Any other new incident is a fault, or a drill again.
      std::erase_if(added, [](const Json& line) { return line.value("kind", "") == "slow"; });
      // Without the optimizer's state, these would leave the release's own from the second step on.
      const bool is_fp16 = stopped.at("metrics").at(0).contains("loss_scale");
      expect_as_released(added, stopped.value(earlier.key(), Json::array()), is_fp16 ? 5e-3 : 1e-3,
                         "the new lines of " + file);
    }
  }

  Json expected;
};

TEST_P(Release, EveryStoreOpensWhole) {
  EXPECT_EQ(listed("stores", "name"), folders_with("store.json"));
  for (Json store : expected.at("stores")) {
    const std::string name = store.at("name");
    store.erase("name");
    const Finished finished = run_here(0, {"stats", name, "--json"});
    ASSERT_EQ(finished.status, 0) << finished.log;
    expect_as_released(Json::parse(finished.out), store, 1e-9, name);
    // The loss of an evaluation vouches for the values in it.
    EXPECT_THAT(listed("evaluations", "store"), Contains(name));
  }
}

TEST_P(Release, EveryCheckpointGivesItsLossAndTranscripts) {
  ASSERT_THAT(expected.at("evaluations"), Not(IsEmpty()));
  for (Json evaluation : expected.at("evaluations")) {
    const std::string model = evaluation.at("model"), store = evaluation.at("store");
    evaluation.erase("model");
    evaluation.erase("store");
    const Finished finished = run_here(0, {"eval", model, store, "device=cpu", "--json"});
    ASSERT_EQ(finished.status, 0) << finished.log;
    expect_as_released(Json::parse(finished.out), evaluation, 1e-4, model);
  }
}

TEST_P(Release, EveryRunResumesWithTheCommandThatBeganIt) {
  EXPECT_EQ(listed("runs", "name"), folders_with("run.json"));
  for (const Json& stopped : expected.at("runs"))
    expect_to_resume(stopped, stopped.at("ranks"), stopped.at("name").get<std::string>() + ".yaml");
}

// A run's own config names every key that the release had.
TEST_P(Release, EveryRunResumesFromItsOwnConfigOnOtherRanks) {
  for (const Json& stopped : expected.at("runs")) {
    expect_to_resume(stopped, stopped.at("ranks") == 1 ? 2 : 1,
                     stopped.at("name").get<std::string>() + "/config.yaml");
  }
}

TEST_P(Release, ARunIsNotResumedWithOtherWeightsOrARecipesNewRate) {
  const Words data = {"data.train=features.store", "data.valid=features.store", "--out", "fp16"};
  std::string recipe = contents_of(folder / "fp16.yaml");
  folder.write("retuned.yaml", recipe.replace(recipe.find("0.005"), 5, "0.025"));
  const Finished retuned = run_here(0, Words{"train", "retuned.yaml"} + data);
  EXPECT_EQ(retuned.status, 2);
  EXPECT_THAT(retuned.log, HasSubstr("headroom train fp16/config.yaml"));
  const Finished other = run_here(0, {"train", "conformer.yaml", "model.init=fp16",
                                      "data.train=clips.jsonl", "--out", "conformer"});
  EXPECT_EQ(other.status, 2);
  EXPECT_THAT(other.log, HasSubstr("began from random weights"));
}

TEST_P(Release, EveryRunIsReportedAndItsSavedBatchesReplay) {
  for (const std::string& name : listed("runs", "name")) {
    const Finished finished = run_here(0, {"report", name});
    ASSERT_EQ(finished.status, 0) << finished.log;
    const std::string page = contents_of(folder / name / "report.html");
    EXPECT_THAT(page, HasSubstr("<svg")) << name;
    for (const Json& incident : records(name + "/incidents.jsonl")) {
      if (!incident.contains("batch")) continue;
      const std::string id = incident.at("utterances").at(0);
      EXPECT_THAT(page, HasSubstr(id));
      const Finished replayed =
          run_here(0, {"replay", name, "--incident", incident.at("incident").dump()});
      EXPECT_EQ(replayed.status, 0) << replayed.log;
      EXPECT_THAT(replayed.out, HasSubstr(id + ": "));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Releases, Release, testing::ValuesIn(release_names()),
                         [](const testing::TestParamInfo<std::string>& release) {
                           std::string name = release.param;
                           std::replace_if(
                               name.begin(), name.end(),
                               [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
                           return name;
                         });

}  // namespace
}  // namespace headroom::test
