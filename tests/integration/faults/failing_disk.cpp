#include "tests/integration/faults/failing_disk.h"

#include <sstream>

namespace headroom::test {

Words with_fault(const Fault& fault, const fs::path& folder, const fs::path& log) {
  return {"env",
          fmt::format("LD_PRELOAD={}", FAILING_DISK),
          "FAILING_FOLDER=" + folder.string(),
          "FAILING_LOG=" + log.string(),
          fmt::format("FAILING_AT={}", fault.at),
          "FAILING_FOR=" + fault.lasts,
          "FAILING_CALL=" + fault.call,
          "FAILING_PATH=" + fault.path,
          fmt::format("HEADROOM_IO_RETRY_SECONDS={}", fault.retry_seconds),
          "ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0"};
}

void FailingDisk::SetUp() {
  Program::SetUp();
  const std::vector<Json> clips = records("train.jsonl");
  write_records("train.jsonl", {clips.begin(), clips.begin() + 3});
  write_records("valid.jsonl", {clips.front()});
  folder.write("small.yaml", R"(
model:
  head: ctc
  encoder: {width: 8, blocks: 1, heads: 2, feed_forward: 8, subsampling_factor: 4, subsampling_channels: 2}
features: {sample_rate: 8000, mel_bins: 16, window: 200, hop: 80, fft_size: 256}
augment: {frequency_width: 4}
batch: {seconds: 2, groups: 2}
train: {steps: 3, threads: 1}
schedule: {learning_rate: 3e-3, warmup_steps: 1}
checkpoint: {every_steps: 1, keep: 1}
validation: {every_steps: 1}
device: cpu
)");
}

Faulted FailingDisk::run_with(const Fault& fault, const Words& arguments, int ranks) const {
  const TempFolder scratch;
  const Words failing = with_fault(fault, folder.path(), scratch.write("calls", ""));
  Faulted faulted{execute(launcher(ranks) + failing + Words{PROGRAM} + arguments)};
  std::istringstream lines(contents_of(scratch / "calls"));
  for (std::string line; std::getline(lines, line); faulted.calls.push_back(line)) {
    if (line.starts_with('!') && faulted.first_failure.empty()) faulted.first_failure = line;
  }
  return faulted;
}

Words FailingDisk::brief_training(const std::string& name) const {
  return training(name) + Words{"data.valid=" + at("valid.jsonl")};
}

void FailingDisk::pause_with_an_old_best(const std::string& name) const {
  const Finished paused =
      run(0, brief_training(name) + Words{"train.stop_after=2", "checkpoint.keep=2"});
  ASSERT_EQ(paused.status, 75) << paused.log;
  std::vector<Json> scores = records(name + "/validation.jsonl");
  scores.at(0).update({{"normalized_wer", 0.0}, {"loss", 0.0}});
  write_records(name + "/validation.jsonl", scores);
  fs::remove(folder / name / "best");
  fs::create_directory_symlink("checkpoints/step-1", folder / name / "best");
}

}  // namespace headroom::test
