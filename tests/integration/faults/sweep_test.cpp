#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <regex>
#include <set>

#include "checkpoint/retention.h"
#include "tests/integration/faults/failing_disk.h"

// In the manner of SQLite's tests: each call that a command makes on a file fails in turn.
namespace headroom::test {
namespace {

using Files = std::map<std::string, std::string>;

constexpr int kSampledCalls = 6;

// The numbers of the calls to fail. A loop over a file's tensors makes hundreds that are alike,
// with the same calls before and after. Of those it takes the first, the middle one and the last.
std::vector<int> calls_to_fail(const Words& calls) {
  std::map<std::string, std::vector<int>> alike;
  for (int i = 0; i < std::ssize(calls); ++i) {
    const std::string before = i > 0 ? calls[i - 1] : "";
    const std::string after = i + 1 < std::ssize(calls) ? calls[i + 1] : "";
    alike[fmt::format("{}\n{}\n{}", before, calls[i], after)].push_back(i + 1);
  }
  std::set<int> chosen;
  for (const auto& [context, numbers] : alike)
    chosen.insert({numbers.front(), numbers[numbers.size() / 2], numbers.back()});
  return {chosen.rbegin(), chosen.rend()};  // Most that can go wrong is near the end.
}

// A call whose lasting failure may leave the status at 0, since the user lacks nothing for it.
struct Exemption {
  const char* reason;
  const char* calls;  // A pattern of "KIND PATH".
};
constexpr std::array kExemptions = {
    Exemption{"closing a file that was only read, or is on the disk already", "release .*"},
    Exemption{"removing an old checkpoint, which the next save or start does",
              R"(\w+ .*/step-\d+\.old\.partial(/.*)?)"},
    Exemption{"removing scratch files once the result is whole",
              R"(remove .*|(open|read|stat) .*/(unfinished-import|model\.partial-\w+|live/\w{8}))"},
    Exemption{"renaming a file to its name, which a hard link then gives it",
              "rename .*/work/model"},
    Exemption{"renewing the note that keeps a second job out", R"(\w+ .*/holder)"},
    Exemption{"saving a checkpoint that the run would have removed before its end",
              R"(\w+ .*/step-1(\.\w{8}\.partial(/.*)?)?)"}};

// Null for a call that is not exempt.
const char* exemption_of(const std::string& call) {
  static const std::vector<std::regex> patterns = [] {
    std::vector<std::regex> all;
    all.reserve(kExemptions.size());
    for (const Exemption& each : kExemptions) all.emplace_back(each.calls);
    return all;
  }();
  for (size_t i = 0; i < patterns.size(); ++i) {
    if (std::regex_match(call, patterns[i])) return kExemptions.at(i).reason;
  }
  return nullptr;
}

class Sweep : public FailingDisk {
 protected:
  // The command writes under work/, which is put back as it was before each fault. `survives`
  // checks what a command that has failed must not have lost.
  void sweep(
      const Words& command, const std::function<void()>& survives = [] {}) {
    make_folder(folder / "work");
    copy(folder / "work", folder / "before");
    const Faulted clean = run_with({.at = 0}, command);
    ASSERT_EQ(clean.status, 0) << clean.log;
    expected_ = results();
    ASSERT_FALSE(expected_.empty());
    ASSERT_GT(std::ssize(clean.calls), kSampledCalls);

    std::vector<int> calls = calls_to_fail(clean.calls);
    if (!wants_long_tests()) {
      std::mt19937 random(static_cast<unsigned>(command.size()));
      std::shuffle(calls.begin(), calls.end(), random);
      calls.resize(kSampledCalls);
    }
    for (const int call : calls) {
      // A path's calls are many and alike, so the two lasting faults take turns.
      for (const char* lasts : {"once", call % 4 < 2 ? "path" : "all"}) {
        copy(folder / "before", folder / "work");
        check({.at = call, .lasts = lasts}, command, survives);
        if (HasFailure()) return;
      }
    }
    // Threads and clocks change the number of calls a little.
    EXPECT_GE(passing_ + lasting_, std::ssize(calls) * 3 / 2);
    fmt::print("{} calls: {} passing faults, and {} lasting ones\n", clean.calls.size(), passing_,
               lasting_);
    for (const auto& [reason, count] : exempt_) fmt::print("{:5} gave 0: {}\n", count, reason);
  }

  void copy_samples() const {
    copy(source_folder() / "tests/unit/sources/samples", folder / "samples");
  }

 private:
  static void copy(const fs::path& from, const fs::path& to) {
    fs::remove_all(to);
    fs::copy(from, to, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  }

  void check(const Fault& fault, const Words& command, const std::function<void()>& survives) {
    const Faulted faulted = run_with(fault, command);
    SCOPED_TRACE(fmt::format("call {}, {}: {}\n{}", fault.at, fault.lasts, faulted.first_failure,
                             faulted.log));
    if (fault.lasts == "once" || faulted.first_failure.empty()) {
      passing_ += !faulted.first_failure.empty();
      ASSERT_EQ(faulted.status, 0);
      expect_results();
      EXPECT_EQ(names_of(results()), names_of(expected_));
      return;
    }
    ++lasting_;
    if (faulted.status == 0) {
      for (const std::string& call : faulted.calls) {
        EXPECT_TRUE(!call.starts_with('!') || exemption_of(call.substr(1)) != nullptr)
            << call << " failed for good, yet the status is 0";
      }
      if (const char* reason = exemption_of(faulted.first_failure.substr(1))) ++exempt_[reason];
      return expect_results();
    }
    ASSERT_EQ(faulted.status, 76);
    survives();
    // export and average replace nothing, so what they have published must be whole.
    if (!fs::exists(folder / "work/model")) {
      const Faulted again = run_with({.at = 0}, command);
      ASSERT_EQ(again.status, 0) << again.log;
    }
    expect_results();
  }

  // What is under work/, without what holds times or tells of the faults.
  Files results() const {
    Files files;
    for (const fs::path& path : fs::recursive_directory_iterator(folder / "work")) {
      const std::string name = path.lexically_relative(folder.path());
      const auto holds = [&](const char* text) { return name.find(text) != std::string::npos; };
      if (holds("/live/") || holds("ranks.json") || holds("saves.") || holds("incidents.") ||
          holds("/tensorboard/")) {
        continue;
      }
      if (fs::is_symlink(path)) {
        files[name] = fs::read_symlink(path);
      } else if (holds("metrics.jsonl")) {
        for (const Json& step : records(name))
          files[name] += Json({step["step"], step["loss"], step["grad_norm"]}).dump();
      } else if (fs::is_regular_file(path)) {
        files[name] = contents_of(path);
      }
    }
    return files;
  }

  static Words names_of(const Files& files) {
    Words names;
    for (const auto& file : files) names.push_back(file.first);
    return names;
  }

  void expect_results() const {
    const Files found = results();
    for (const auto& [name, contents] : expected_)
      EXPECT_TRUE(found.contains(name) && found.at(name) == contents) << name << " differs";
    EXPECT_THAT(names_of(found), testing::Each(testing::Not(testing::HasSubstr(".damaged"))));
  }

  Files expected_;
  int passing_ = 0, lasting_ = 0;
  std::map<std::string, int> exempt_;  // By reason.
};

TEST_F(Sweep, Prepare) {
  copy_samples();
  std::vector<Json> clips;
  for (const char* name : {"piped.flac", "no-length.mp3", "absent.wav", "tone.ogg", "tone.wav"})
    clips.push_back({{"audio_filepath", at("samples/audio/") + name}, {"text", name}});
  write_records("codecs.jsonl", clips);
  sweep({"prepare", at("codecs.jsonl"), at("samples/lhotse/audio-shar"), "--out", at("work/store"),
         "--shard-size", "64KiB", "data.on_bad=skip", "train.threads=1"});
}

TEST_F(Sweep, PrepareFromHdf5) {
  copy_samples();
  sweep({"prepare", at("samples/lhotse/features-numpy_hdf5.jsonl"), "--out", at("work/store"),
         "data.on_bad=skip", "train.threads=1"});
}

TEST_F(Sweep, Train) {
  sweep(brief_training("work/run") + Words{"train.steps=2", "validation.every_steps=2"});
}

TEST_F(Sweep, Resume) {
  pause_with_an_old_best("work/run");
  const std::string scores = contents_of(folder / "work/run/validation.jsonl");
  const std::string best = contents_of(folder / "work/run/best/rank-0.safetensors");
  sweep(brief_training("work/run"), [&] {
    EXPECT_THAT(contents_of(folder / "work/run/validation.jsonl"), testing::StartsWith(scores));
    EXPECT_TRUE(contents_of(folder / "work/run/best/rank-0.safetensors") == best);
    EXPECT_GE(checkpoint::saved_steps(folder / "work/run").back(), 2);
    EXPECT_GE(steps_of("work/run"), 2);
  });
}

TEST_F(Sweep, ExportForNemo) {
  train(0, "run", {"tokenizer.kind=bpe", "tokenizer.vocabulary=20"});
  sweep({"export", at("run"), "--format", "nemo", "--out", at("work/model")});
}

TEST_F(Sweep, ExportForTransformers) {
  train(0, "run", {"tokenizer.kind=bpe", "tokenizer.vocabulary=20"});
  sweep({"export", at("run"), "--format", "hf", "--out", at("work/model")});
}

TEST_F(Sweep, Average) {
  train(0, "run", {"checkpoint.keep=2"});
  sweep({"average", at("run"), "--last", "2", "--out", at("work/model")});
}

}  // namespace
}  // namespace headroom::test
