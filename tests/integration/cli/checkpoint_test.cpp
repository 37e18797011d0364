#include <sched.h>
#include <sys/mount.h>

#include <fstream>

#include "checkpoint/retention.h"
#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

using checkpoint::saved_steps;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::SizeIs;

class Checkpoints : public Program {
 protected:
  void flip_a_bit(const std::string& name, size_t from_end) const {
    std::string bytes = contents_of(folder / name);
    bytes.at(bytes.size() - from_end) ^= 1;
    folder.write(name, bytes);
  }
};

TEST_F(Checkpoints, ADamagedOneFallsBackToTheOneBefore) {
  const std::vector<Json> expected = train(2, "whole");
  ASSERT_EQ(
      run(2, training("sound") + Words{"checkpoint.every_steps=4", "train.stop_after=8"}).status,
      75);
  const std::string newest = "run/checkpoints/step-8/";
  const std::vector<std::function<void()>> damages = {
      [&] { flip_a_bit(newest + "rank-1.safetensors", 9); },
      [&] { fs::resize_file(folder / newest / "rank-0.safetensors", 3000); },
      [&] { fs::remove(folder / newest / "rank-1.safetensors"); },
      [&] { folder.write(newest + "checkpoint.json", ""); },
      [&] { flip_a_bit(newest + "config.yaml", 2); },
      [&] {
        fs::copy(folder / "run/checkpoints/step-4/rank-1.safetensors", folder / newest,
                 fs::copy_options::overwrite_existing);
      }};
  for (const auto& damage : damages) {
    fs::remove_all(folder / "run");
    fs::copy(folder / "sound", folder / "run", fs::copy_options::recursive);
    damage();
    const Finished finished = run(2, training("run"));
    ASSERT_EQ(finished.status, 0) << finished.log;
    EXPECT_THAT(finished.log, AllOf(HasSubstr("step 8 is damaged"), HasSubstr("back to step 4")));
    expect_same_training(records("run/metrics.jsonl"), expected, 0);
    EXPECT_TRUE(fs::exists(folder / "run/checkpoints/step-8.damaged"));
  }
}

TEST_F(Checkpoints, ARunWithNoSoundOneIsRefusedAndLeftAlone) {
  train(0, "run", {"train.steps=2"});
  flip_a_bit("run/checkpoints/step-2/rank-0.safetensors", 9);
  const Finished finished = run(2, training("run"));
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.log, HasSubstr("every checkpoint of this run is damaged"));
  EXPECT_THAT(saved_steps(folder / "run"), ElementsAre(2));
  EXPECT_EQ(steps_of("run"), 2);
}

TEST_F(Checkpoints, OneOfANewerFormatIsRefusedNotSetAside) {
  train(0, "run", {"train.steps=2", "checkpoint.every_steps=1"});
  folder.write("run/checkpoints/step-2/checkpoint.json", R"({"format_version": 99})");
  const Finished finished = run(0, training("run"));
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.log, HasSubstr("Upgrade"));
  EXPECT_THAT(saved_steps(folder / "run"), ElementsAre(1, 2));
}

TEST_F(Checkpoints, ThoseWrittenWhileTrainingGoesOnHoldTheirOwnStep) {
  train(2, "run", {"checkpoint.every_steps=5", "checkpoint.keep=4"});
  const std::vector<Json> saves = records("run/saves.jsonl");
  ASSERT_THAT(saves, SizeIs(4));
  EXPECT_EQ(saves[1]["step"], 10);
  EXPECT_EQ(saves[1]["background"], true);
  ASSERT_EQ(run(2, training("stopped") + Words{"train.stop_after=10"}).status, 75);
  EXPECT_EQ(records("stopped/saves.jsonl").at(0)["background"], false);
  EXPECT_TRUE(contents_of(folder / "run/checkpoints/step-10/rank-1.safetensors") ==
              contents_of(folder / "stopped/checkpoints/step-10/rank-1.safetensors"));
}

TEST_F(Checkpoints, TheBestIsKeptBesideTheLast) {
  const Words validated = {"data.valid=" + at("valid.jsonl"), "validation.every_steps=5",
                           "checkpoint.every_steps=5", "checkpoint.keep=1"};
  train(2, "run", validated);
  // A wild learning rate spoils the model.
  train(2, "run",
        validated +
            Words{"train.steps=30", "schedule.learning_rate=30", "train.divergence_factor=0"});
  const std::vector<Json> scores = records("run/validation.jsonl");
  const int64_t best =
      (*std::min_element(scores.begin(), scores.end(), [](const Json& a, const Json& b) {
        return std::pair(a["normalized_wer"], a["loss"]) <
               std::pair(b["normalized_wer"], b["loss"]);
      }))["step"];
  ASSERT_LT(best, 30);
  EXPECT_THAT(saved_steps(folder / "run"), ElementsAre(best, 30));
  EXPECT_TRUE(
      fs::equivalent(folder / "run/best", checkpoint::checkpoint_path(folder / "run", best)));
  EXPECT_EQ(run(0, {"eval", at("run/best"), at("valid.jsonl"), "device=cpu"}).status, 0);
}

// A real file system of a few megabytes, which only this process and its children see.
class FullDisk : public Program {
 protected:
  void SetUp() override {
    Program::SetUp();
    make_folder(folder / "disk");
    setenv("HEADROOM_IO_RETRY_SECONDS", "0", 1);
    if (unshare(CLONE_NEWNS) != 0 || mount("", "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount("none", at("disk").c_str(), "tmpfs", 0, "size=8m") != 0) {
      GTEST_SKIP() << "mounting a small file system needs root";
    }
  }
  void TearDown() override { umount2(at("disk").c_str(), MNT_DETACH); }

  void leave_free(int64_t bytes) const {
    fs::remove(folder / "disk/ballast");
    const auto free = static_cast<int64_t>(fs::space(folder / "disk").available);
    std::ofstream(folder / "disk/ballast") << std::string(free - bytes, 'x');
  }
};

TEST_F(FullDisk, NeverCostsTheLastCheckpoint) {
  const Words saving = {"checkpoint.every_steps=2", "checkpoint.keep=1"};
  ASSERT_EQ(run(2, training("disk/run") + saving + Words{"train.stop_after=4"}).status, 75);
  for (const int64_t free : {100'000, 40'000, 0}) {
    leave_free(free);
    const Finished finished = run(2, training("disk/run") + saving);
    EXPECT_EQ(finished.status, 76) << finished.log;
    EXPECT_THAT(finished.log, HasSubstr("No space left"));
    if (free > 0) {
      EXPECT_THAT(finished.log, HasSubstr("that of step 4 stays the newest"));
    }
    // The weights of step 4 have given no loss yet, so those of step 2 are the last healthy ones.
    EXPECT_THAT(saved_steps(folder / "disk/run"), ElementsAre(2, 4));
  }
  fs::remove(folder / "disk/ballast");
  expect_same_training(train(2, "disk/run", saving), train(2, "whole"), 0);
}

}  // namespace
}  // namespace headroom::test
