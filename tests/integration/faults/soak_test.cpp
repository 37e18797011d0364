// One run on two ranks that meets faults of every kind, a few in each start, and must end with the
// clean run's state. The seed chooses the faults; where in a step a signal lands is left to chance.

#include <array>
#include <csignal>
#include <fstream>
#include <map>
#include <random>
#include <thread>

#include "base/process.h"
#include "base/stopwatch.h"
#include "base/units.h"
#include "checkpoint/retention.h"
#include "tests/integration/faults/failing_disk.h"
#include "tests/support/program/job.h"

namespace headroom::test {
namespace {

constexpr int kRanks = 2, kFaults = 300;
constexpr int kStepsBetweenSaves = 4;
constexpr int kHangSeconds = 2;

// The faults that end a start.
enum class Ending { kKill, kKillInSave, kHang, kInterrupt, kLastingIo };
constexpr std::array kEndings = {Ending::kKill, Ending::kKillInSave, Ending::kHang,
                                 Ending::kInterrupt, Ending::kLastingIo};

// What one start is to meet. The lesser faults come first, unless the disk fails before them.
struct Start {
  Ending ending;
  int victim;    // A rank.
  int64_t step;  // The signal comes so long after this one.
  int microseconds = 0, signal = SIGKILL;
  Words drills;
  std::array<Fault, kRanks> disks = {Fault{.at = 0}, Fault{.at = 0}};
};

struct Mean {
  double sum = 0;
  int count = 0;

  void add(double value) { sum += value, ++count; }
  double value() const { return sum / std::max(count, 1); }
};

class Soak : public Program {
 protected:
  // With one group a rank, the smaller arena after a failed allocation changes no sum's order. With
  // a constant rate, the run's length can be settled at the end.
  Words command(const std::string& name, int64_t steps) const {
    return training(name) + Words{"model.encoder.blocks=1",
                                  "batch.seconds=6",
                                  "batch.groups=2",
                                  "schedule.kind=constant",
                                  "checkpoint.keep=2",
                                  fmt::format("checkpoint.every_steps={}", kStepsBetweenSaves),
                                  "data.valid=" + at("valid.jsonl"),
                                  "validation.every_steps=10",
                                  fmt::format("train.steps={}", steps)};
  }

  int below(int count) { return static_cast<int>(random_() % count); }

  // Of at most `most` faults. The endings take turns, so that a short soak has each.
  Start draw(int most) {
    const int64_t furthest = furthest_step();
    Start start{kEndings.at(starts_++ % kEndings.size()), below(kRanks),
                furthest + kStepsBetweenSaves + 1 + below(2 * kStepsBetweenSaves)};
    start.microseconds = below(start.ending == Ending::kKillInSave ? 1'000 : 20'000);
    constexpr std::array kInterrupts = {SIGUSR1, SIGTERM, SIGINT, SIGHUP, SIGXCPU};
    if (start.ending == Ending::kInterrupt)
      start.signal = kInterrupts.at(below(kInterrupts.size()));
    if (start.ending == Ending::kHang) start.signal = SIGSTOP;
    const auto takes = [&] { return (starts_ == 1 || below(2) == 0) && --most > 0; };
    for (const char* drill : {"oom", "corrupt"}) {
      if (!takes()) continue;
      const int rank = below(kRanks);
      start.drills.push_back(
          fmt::format("drill.{}={}@{}", drill, rank, furthest + 1 + below(kStepsBetweenSaves)));
    }
    if (takes()) start.disks.at(1 - start.victim) = draw_disk_fault("once");
    if (start.ending == Ending::kLastingIo) start.disks.at(start.victim) = draw_disk_fault("all");
    return start;
  }

  // Calls of each kind are counted apart, or nearly all faults would hit the reads of a start.
  Fault draw_disk_fault(const char* lasts) {
    constexpr std::array<std::pair<const char*, int>, 5> kCallsAndReach = {
        {{"open", 400}, {"read", 400}, {"stat", 400}, {"write", 300}, {"fsync", 6}}};
    const auto& [call, reach] = kCallsAndReach.at(below(kCallsAndReach.size()));
    return {.at = 1 + below(reach), .lasts = lasts, .call = call};
  }

  void live_through(const Start& start) {
    const int64_t fired = drills_fired("oom") + drills_fired("corrupt");
    const auto lesser_faults_are_over = [&] {
      const int other = 1 - start.victim;
      return drills_fired("oom") + drills_fired("corrupt") == fired + std::ssize(start.drills) &&
             (start.disks.at(other).at == 0 || disk_has_failed(other));
    };
    Words arguments = command("run", 1'000'000) + start.drills;
    if (start.ending == Ending::kHang)
      arguments.push_back(fmt::format("cluster.timeout_seconds={}", kHangSeconds));
    Job job(kRanks, arguments, with_disks(start.disks));
    const bool signals = start.ending != Ending::kLastingIo && job.reaches([&] {
      return newest_step() >= start.step && lesser_faults_are_over() &&
             (start.ending != Ending::kKillInSave || is_saving());
    });
    std::this_thread::sleep_for(std::chrono::microseconds(start.microseconds));
    if (signals) job.signal(start.victim, start.signal);
    const Stopwatch since_signal;
    const Finished finished = job.finish();
    SCOPED_TRACE(fmt::format("start {}: {}\n{}", starts_, shell_words(start.drills), finished.log));

    // On a busy machine, the short timeout may end a start before its hang.
    ASSERT_TRUE(signals || start.ending == Ending::kLastingIo || start.ending == Ending::kHang);
    const bool kills = start.ending == Ending::kKill || start.ending == Ending::kKillInSave;
    ASSERT_EQ(finished.status, kills                                ? 128 + SIGKILL
                               : start.ending == Ending::kInterrupt ? 75
                                                                    : 76);
    ASSERT_EQ(finished.mentions("damaged"), 0);
    ASSERT_EQ(disk_has_failed(start.victim), start.ending == Ending::kLastingIo);

    // Only what is seen to have struck is counted.
    if (disk_has_failed(start.victim)) ++faults_["lasting I/O errors"];
    if (disk_has_failed(1 - start.victim)) ++faults_["passing I/O errors"];
    faults_["failed allocations"] = drills_fired("oom");
    faults_["flipped bits"] = drills_fired("corrupt");
    if (!signals) return;
    const char* kind = kills                           ? (is_saving() ? "kills in a save" : "kills")
                       : start.ending == Ending::kHang ? "hangs"
                                                       : "interrupts";
    ++faults_[kind];
    seconds_to_end_[kind].add(since_signal.seconds());
    lost_steps_[kind].add(static_cast<double>(newest_step() - newest_saved()));
  }

  int fault_count() const {
    int count = 0;
    for (const auto& kind : faults_) count += kind.second;
    return count;
  }

  // Returns its seconds.
  double finish(const std::string& name, int64_t steps) const {
    const Stopwatch stopwatch;
    const Finished finished = execute(
        launcher(kRanks) + with_disks(Start{}.disks) + Words{PROGRAM} + command(name, steps), 600);
    EXPECT_EQ(finished.status, 0) << finished.log;
    return stopwatch.seconds();
  }

  int64_t furthest_step() { return furthest_step_ = std::max(furthest_step_, newest_step()); }

  void print_faults() const {
    for (const auto& [kind, count] : faults_) {
      fmt::print("{:4} {}", count, kind);
      if (seconds_to_end_.contains(kind)) {
        fmt::print(": the job ended after {:.2f} s and lost {:.1f} steps, on average",
                   seconds_to_end_.at(kind).value(), lost_steps_.at(kind).value());
      }
      fmt::print("\n");
    }
  }

  int starts_ = 0;
  std::map<std::string, int> faults_;

 private:
  // A prefix that gives each rank its own disk.
  Words with_disks(const std::array<Fault, kRanks>& disks) const {
    std::string script = "case $OMPI_COMM_WORLD_RANK in\n";
    for (int rank = 0; rank < kRanks; ++rank) {
      const fs::path log = logs_.write(std::to_string(rank), "");
      script += fmt::format("{}) exec {} \"$@\" ;;\n", rank,
                            shell_words(with_fault(disks.at(rank), folder.path(), log)));
    }
    return {"sh", "-c", script + "esac", "-"};
  }

  bool disk_has_failed(int rank) const {
    return contents_of(logs_ / std::to_string(rank)).find('!') != std::string::npos;
  }

  // The folder may be changing.
  int count_in(const std::string& name, const std::function<bool(const fs::path&)>& counts) const {
    std::error_code absent;
    const fs::directory_iterator entries(folder / name, absent);
    return static_cast<int>(std::count_if(begin(entries), end(entries), counts));
  }

  int drills_fired(const std::string& kind) const {
    return count_in("run/drills", [&](const fs::path& marker) {
      return marker.filename().string().starts_with(kind) && !marker.has_extension();
    });
  }

  bool is_saving() const {
    return count_in("run/checkpoints", [](const fs::path& path) {
             return path.extension() == ".partial" && path.stem().extension() != ".old";
           }) > 0;
  }

  int64_t newest_saved() const {
    const std::vector<int64_t> steps = checkpoint::saved_steps(folder / "run");
    return steps.empty() ? 0 : steps.back();
  }

  // From the file's end alone, since this is asked many times in a step.
  int64_t newest_step() const {
    constexpr std::streamoff kTail = 2000;
    constexpr std::string_view kKey = "{\"step\":";
    std::ifstream file(folder / "run/metrics.jsonl", std::ios::ate);
    file.seekg(std::max<std::streamoff>(std::streamoff(file.tellg()) - kTail, 0));
    std::string tail(kTail, '\0');
    file.read(tail.data(), kTail);
    const size_t key = tail.rfind(kKey);
    return key == std::string::npos ? 0 : leading_integer(tail.substr(key + kKey.size()));
  }

  std::mt19937 random_{15};  // NOLINT(bugprone-random-generator-seed): the test is seeded.
  TempFolder logs_;
  int64_t furthest_step_ = 0;
  std::map<std::string, Mean> seconds_to_end_, lost_steps_;
};

TEST_F(Soak, EndsWithTheCleanRunsState) {
  const Stopwatch soaking;
  while (wants_long_tests() ? fault_count() < kFaults : starts_ < std::ssize(kEndings))
    ASSERT_NO_FATAL_FAILURE(live_through(draw(kFaults - fault_count())));
  const int64_t steps = furthest_step() + kStepsBetweenSaves;
  finish("run", steps);
  const double seconds = soaking.seconds();
  const double clean_seconds = finish("clean", steps);

  expect_same_training(records("run/metrics.jsonl"), records("clean/metrics.jsonl"), 0);
  for (const char* file : {"rank-0.safetensors", "rank-1.safetensors"}) {
    const auto of = [&](const char* name) {
      return contents_of(checkpoint::checkpoint_path(folder / name, steps) / file);
    };
    EXPECT_FALSE(of("clean").empty());
    EXPECT_TRUE(of("run") == of("clean")) << file;
  }
  EXPECT_EQ(records("run/validation.jsonl"), records("clean/validation.jsonl"));
  EXPECT_EQ(fs::read_symlink(folder / "run/best"), fs::read_symlink(folder / "clean/best"));

  for (const char* kind : {"failed allocations", "flipped bits", "interrupts", "lasting I/O errors",
                           "passing I/O errors"}) {
    EXPECT_GT(faults_[kind], 0) << kind;
  }
  print_faults();
  fmt::print(
      "{} faults in {} starts: {} steps took {:.1f} s, against {:.1f} s without faults. That is an "
      "effective training time of {:.1f}%, and {:.2f} s for each restart.\n",
      fault_count(), starts_ + 1, steps, seconds, clean_seconds, 100 * clean_seconds / seconds,
      (seconds - clean_seconds) / starts_);
}

}  // namespace
}  // namespace headroom::test
