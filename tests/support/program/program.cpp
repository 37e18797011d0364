#include "tests/support/program/program.h"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "base/process.h"

namespace headroom::test {
namespace {

std::vector<Json> parse_lines(const fs::path& path) {
  std::istringstream text(contents_of(path));
  std::vector<Json> lines;
  for (std::string line; std::getline(text, line);) lines.push_back(Json::parse(line));
  return lines;
}

}  // namespace

Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

int Finished::mentions(std::string_view text) const {
  int count = 0;
  for (size_t at = log.find(text); at != std::string::npos; at = log.find(text, at + 1)) ++count;
  return count;
}

Finished execute(const Words& command, int seconds) {
  const TempFolder scratch;
  const std::string line = fmt::format(
      ". {}; OMPI_MCA_odls_base_sigkill_timeout=0 timeout -k 5 {} {} </dev/null >{} 2>{}",
      shell_words({(source_folder() / "tests/support/mpi-environment").string()}),
      kSanitized ? 4 * seconds : seconds, shell_words(command),
      shell_words({(scratch / "out").string()}), shell_words({(scratch / "log").string()}));
  const int status = run_program({"sh", "-c", line}).status;
  return {status, contents_of(scratch / "out"), contents_of(scratch / "log")};
}

Words launcher(int ranks) {
  if (ranks == 0) return {};
  return {MPIRUN, "--oversubscribe", "--bind-to", "none", "-n", std::to_string(ranks)};
}

void Program::SetUp() {
  setenv("XDG_CACHE_HOME", at("cache").c_str(), 1);
  std::vector<Json> clips = parse_lines(fs::path(SHORT_CLIPS) / "clips.jsonl");
  for (Json& clip : clips) {
    const std::string name = clip["audio_filepath"];
    fs::copy_file(fs::path(SHORT_CLIPS) / name, folder / name);
    clip["audio_filepath"] = at(name);
  }
  write_records("train.jsonl", clips);
  write_records("valid.jsonl", {clips.begin(), clips.begin() + 7});
  folder.write("small.yaml", kSmallConformer);
}

Finished Program::run(int ranks, const Words& arguments) {
  return execute(launcher(ranks) + Words{PROGRAM} + arguments);
}

Json Program::json_of(const Words& arguments) {
  const Finished finished = run(0, arguments + Words{"--json"});
  EXPECT_EQ(finished.status, 0) << finished.log;
  return Json::parse(finished.out);
}

Words Program::training(const std::string& name) const {
  return {"train", at("small.yaml"), "data.train=" + at("train.jsonl"), "--out", at(name)};
}

std::vector<Json> Program::train(int ranks, const std::string& name, const Words& overrides) const {
  const Finished finished = run(ranks, training(name) + overrides);
  EXPECT_EQ(finished.status, 0) << finished.log;
  return records(name + "/metrics.jsonl");
}

std::vector<Json> Program::records(const std::string& name) const {
  return parse_lines(folder / name);
}

int64_t Program::steps_of(const std::string& name) const {
  std::ifstream file(folder / name / "metrics.jsonl");
  return std::count(std::istreambuf_iterator<char>(file), {}, '\n');
}

void Program::write_records(const std::string& name, const std::vector<Json>& lines) const {
  std::string text;
  for (const Json& line : lines) text += line.dump() + "\n";
  folder.write(name, text);
}

void expect_same_training(const std::vector<Json>& found, const std::vector<Json>& expected,
                          double limit) {
  ASSERT_EQ(found.size(), expected.size());
  ASSERT_FALSE(found.empty());
  double worst = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    ASSERT_EQ(found[i]["step"], i + 1);
    ASSERT_EQ(found[i]["utterances"], expected[i]["utterances"]) << "step " << i + 1;
    ASSERT_LE(found[i]["peak_bytes"], found[i]["planned_bytes"]);
    for (const char* key : {"loss", "grad_norm"}) {
      const double error =
          std::abs(found[i][key].get<double>() / expected[i][key].get<double>() - 1);
      ASSERT_LE(error, limit) << key << " of step " << i + 1;
      worst = std::max(worst, error);
    }
  }
  fmt::print("the largest difference is {:.1e}\n", worst);
}

}  // namespace headroom::test
