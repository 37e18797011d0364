#include <set>

#include "base/units.h"
#include "tests/support/program/program.h"
#include "tests/unit/data/dataset.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// Speed and stretch, both from 0.5 to 2.
Words wide_rates() {
  Words keys;
  for (const char* section : {"speed", "time_stretch"}) {
    for (const char* key : {"prob=1", "min_speed_rate=0.5", "max_speed_rate=2"})
      keys.push_back(fmt::format("augment.{}.{}", section, key));
  }
  return keys;
}

class Augmentation : public Program {
 protected:
  Words everything() const {
    data::write_audio(folder / "hiss.wav", data::noise(30'000));
    write_records("noise.jsonl", {{{"audio_filepath", "hiss.wav"}}});
    return wide_rates() +
           Words{
               "augment.trim_silence=true",     "augment.trim_top_db=15",
               "augment.trim_frame_length=256", "augment.trim_hop_length=64",
               "augment.gain.prob=0.5",         "augment.white_noise.prob=0.5",
               "augment.noise.prob=0.5",        "augment.noise.manifest_path=" + at("noise.jsonl")};
  }

  std::vector<Json> visits(const std::string& name) const {
    std::vector<Json> all;
    for (const Json& batch : records(name + "/batches.jsonl"))
      all.insert(all.end(), batch["utterances"].begin(), batch["utterances"].end());
    return all;
  }

  std::string refusal(const Words& command) const {
    const Finished finished = run(0, command);
    EXPECT_EQ(finished.status, 2) << finished.log;
    return finished.log;
  }

  // The demo's clips lie end to end in one file, so any span of them is an utterance.
  Json joined_clips(double from, double seconds) const {
    const fs::path source = source_folder() / "launch/demo-data";
    std::string text;
    for (const Json& clip : records(source / "train.jsonl")) {
      if (clip["offset"] >= from && clip["offset"] < from + seconds)
        text += clip["text"].get<std::string>() + " ";
    }
    return {{"audio_filepath", source / "train.opus"},
            {"offset", from},
            {"duration", seconds},
            {"text", text}};
  }
};

TEST_F(Augmentation, TrainsAlikeWhereTheDeviceMakesTheFeatures) {
  const Words keys = everything() + Words{"train.steps=8", "features.dither=0.01"};
  const Words on_device = keys + Words{"data.features_on_device=on"};
  expect_same_training(train(2, "device", on_device), train(0, "loader", keys));

  train(0, "skips",
        on_device + Words{"memory.on_oom=skip", "memory.max_skipped=1", "drill.oom=0@4"});
  const std::string batch = records("skips/incidents.jsonl").at(0)["batch"];
  EXPECT_THAT(contents_of(folder / "skips" / batch),
              AllOf(HasSubstr("samples.0"), Not(HasSubstr("features.0"))));
  const Finished replayed = run(0, {"replay", at("skips"), "--incident", "1"});
  EXPECT_EQ(replayed.status, 0) << replayed.log;
  EXPECT_THAT(replayed.out, HasSubstr("every value was finite"));
}

TEST_F(Augmentation, IsTheSameOnAnyRanksAndAcrossResumes) {
  const Words keys = everything() + Words{"train.steps=8", "data.weights=[1, 3]",
                                          fmt::format("data.train=[{}, {}]", at("train.jsonl"),
                                                      at("valid.jsonl"))};
  const std::vector<Json> expected = train(0, "whole", keys);
  expect_same_training(train(3, "three", keys), expected);

  const Words command = training("parts") + keys;
  const Finished first = run(0, command + Words{"train.stop_after=3"});
  EXPECT_THAT(first.log, HasSubstr("trimming takes"));
  const Finished second = run(0, command + Words{"train.stop_after=5"});
  EXPECT_EQ(second.status, 75);
  EXPECT_THAT(second.log, Not(HasSubstr("trimming takes")));
  for (const auto& [change, difference] :
       {std::pair{"augment.speed.max_speed_rate=1.5", "max_speed_rate: 2 -> 1.5"},
        {"augment.trim_silence=false", "true -> false"},
        {"data.weights=[1, 2]", "[1, 3] -> [1, 2]"}}) {
    EXPECT_THAT(refusal(command + Words{change}), HasSubstr(difference));
  }
  ASSERT_EQ(run(0, {"prepare", at("valid.jsonl"), "--out", at("babble")}).status, 0);
  EXPECT_THAT(refusal(command + Words{"augment.noise.manifest_path=" + at("babble")}),
              HasSubstr("or the noise is not the data"));

  std::string measures = contents_of(folder / "parts/prepared/measures");
  measures[1] ^= 1;
  folder.write("parts/prepared/measures", measures);
  expect_same_training(train(0, "parts", keys), expected, 0);
}

TEST_F(Augmentation, CorporaMixByWeight) {
  std::vector<Json> clips = records("valid.jsonl");
  for (Json& clip : clips) clip["id"] = "small";
  write_records("small.jsonl", clips);
  const Words command = training("run") + Words{fmt::format("data.train=[{}, {}]",
                                                            at("train.jsonl"), at("small.jsonl")),
                                                "log.batches=true", "train.steps=12"};
  EXPECT_THAT(refusal(command + Words{"data.weights=1"}), HasSubstr("1 weights, and data.train 2"));
  const Finished finished = run(0, command + Words{"data.weights=[0.25, 0.75]"});
  EXPECT_THAT(finished.log, HasSubstr("times over " + at("small.jsonl")));
  double small = 0, all = 0;
  for (const Json& visit : visits("run")) {
    all += visit["frames"].get<int>();
    if (visit["id"] == "small") small += visit["frames"].get<int>();
  }
  EXPECT_NEAR(small / all, 0.75, 0.01);
}

TEST_F(Augmentation, NeedsWaveformsAndLeavesValidationAlone) {
  const Words prepare = {"prepare", at("train.jsonl"), "--config", at("small.yaml"), "--out"};
  const Words keys = everything();
  ASSERT_EQ(run(0, prepare + Words{at("features")}).status, 0);
  for (const Words& command : {training("refused"), Words{"plan", at("small.yaml")}}) {
    EXPECT_THAT(
        refusal(command + keys + Words{"data.train=" + at("features")}),
        AllOf(HasSubstr(at("features") + ": this store holds features"), HasSubstr("prepare")));
  }
  ASSERT_EQ(run(0, prepare + Words{at("waveforms")} + keys).status, 0);
  train(0, "run",
        keys + Words{"data.train=" + at("waveforms"), "data.valid=" + at("waveforms"),
                     "train.steps=2"});
  const Json plain = Json::parse(run(0, {"eval", at("run"), at("features"), "--json"}).out);
  EXPECT_NEAR(
      records("run/validation.jsonl").at(0)["loss"].get<double>() / plain["loss"].get<double>(), 1,
      1e-6);
}

TEST_F(Augmentation, WhetherATranscriptFitsIsJudgedAfterwards) {
  // 25 frames after subsampling. "tight" needs 15, and "over" 14 tokens and 13 blanks between them.
  const auto clip = [&](const char* id, const char* text) {
    return Json{
        {"audio_filepath", data::write_audio(folder / "second.wav", data::noise(8000), 8000)},
        {"id", id},
        {"text", text}};
  };
  write_records("train.jsonl", {clip("tight", "aabbccddee"), clip("over", "aaaaaaaaaaaaaa")});
  train(0, "run",
        wide_rates() + Words{"model.head=ctc", "batch.seconds=6", "batch.groups=1",
                             "log.batches=true", "memory.max_skipped=1"});
  int shortest = INT_MAX, too_short = 0, lengthened = 0;
  for (const Json& visit : visits("run")) {
    const int frames = visit["frames"];
    if (visit["id"] == "tight") shortest = std::min(shortest, frames);
    if (visit["id"] == "over") ++((frames + 3) / 4 < 27 ? too_short : lengthened);
  }
  EXPECT_EQ(shortest, 4 * 14 + 1);
  EXPECT_GT(lengthened, 10);
  EXPECT_GT(too_short, 10);
  const std::vector<Json> incidents = records("run/incidents.jsonl");
  ASSERT_EQ(incidents.size(), too_short);
  for (const Json& incident : incidents) {
    EXPECT_EQ(incident["kind"], "unalignable");
    EXPECT_EQ(incident["utterances"], Json::array({"over"}));
  }
}

TEST_F(Augmentation, ReplayRunsTheAudioThatTheStepHad) {
  // All is skipped, and it is longer than it was recorded.
  const Words keys =
      everything() + Words{"train.steps=1", "loss.reduction=sum", "augment.speed.min_speed_rate=2",
                           "augment.time_stretch.max_speed_rate=0.5"};
  const double loss = train(0, "clean", keys).at(0)["loss"];
  train(0, "run", keys + Words{"memory.on_oom=skip", "memory.max_skipped=1", "drill.oom=0@1"});
  fs::remove(folder / "noise.jsonl");
  const std::string out = run(0, {"replay", at("run"), "--incident=1"}).out;
  double replayed = 0;
  constexpr std::string_view kLoss = ", loss ";
  for (size_t at = out.find(kLoss); at != std::string::npos; at = out.find(kLoss, at + 1))
    replayed += std::stod(out.substr(at + kLoss.size()));
  EXPECT_NEAR(replayed / loss, 1, 1e-5);
}

class FiftyEpochs : public Augmentation {
 protected:
  // Of these clips and one of 62 s, on ranks with little more than the longest needs and a third.
  void expect_to_fit(const fs::path& config, std::vector<Json> clips, Words keys, int seconds) {
    clips.push_back(joined_clips(0, 62));
    write_records("train.jsonl", clips);
    keys = Words{config.string(), "data.train=" + at("train.jsonl"), "train.epochs=50",
                 "log.batches=true"} +
           wide_rates() + keys;
    const Words planning = Words{"plan", "--ranks=2", "--json"} + keys;
    const std::string advice = refusal(planning + Words{"memory.device=1MiB"});
    constexpr std::string_view kKey = "memory.device=";
    const int64_t large = leading_integer(advice.substr(advice.find(kKey) + kKey.size())) * kMiB;
    const Words limits = {fmt::format("memory.device=[{}B, {}B]", large / 3, large)};
    const Json planned = Json::parse(run(0, planning + limits).out)["ranks"];
    ASSERT_LT(planned[0]["longest_utterance_seconds"], 124);
    ASSERT_LT(planned[1]["longest_utterance_seconds"], 400);

    const Finished finished =
        execute(launcher(2) + Words{PROGRAM, "train", "--out", at("run")} + keys + limits, seconds);
    ASSERT_EQ(finished.status, 0) << finished.log;
    int64_t peak = 0;
    for (const Json& step : records("run/metrics.jsonl")) {
      ASSERT_EQ(step["skipped_seconds"], 0);
      if (!kSanitized) {
        ASSERT_LE(step["rss_bytes"], large + planned[1]["host_bytes"].get<int64_t>());
      }
      peak = std::max(peak, step["peak_bytes"].get<int64_t>());
    }
    EXPECT_LE(peak, large);
    EXPECT_THAT(records("run/incidents.jsonl"), IsEmpty());
    std::vector<std::multiset<int>> frames(2);
    for (const Json& visit : visits("run"))
      frames.at(visit["rank"]).insert(visit["frames"].get<int>());
    EXPECT_GE(frames[0].size() + frames[1].size(), 50 * clips.size());
    ASSERT_GT(frames[0].size(), 50);
    EXPECT_GT(*frames[0].rbegin(), 1200);
    EXPECT_EQ(*frames[1].rbegin(), 4 * 6200) << "one seed in eight never draws the worst case";
    fmt::print("limits of {} and {}, peak {}; {} and {} visits, of up to {} and {} frames\n",
               format_bytes(large / 3), format_bytes(large), format_bytes(peak), frames[0].size(),
               frames[1].size(), *frames[0].rbegin(), *frames[1].rbegin());
  }
};

TEST_F(FiftyEpochs, OfLongClipsFitTwoUnequalRanks) {
  std::vector<Json> clips = records("valid.jsonl");
  clips.push_back(joined_clips(62, 12));
  expect_to_fit(at("small.yaml"), clips,
                {"model.head=ctc", "model.encoder.blocks=1", "model.encoder.heads=1",
                 "model.encoder.width=8", "model.encoder.feed_forward=16",
                 "model.dropout.attention=0", "batch.seconds=40", "batch.groups=4", "train.seed=3"},
                120);
}

TEST_F(FiftyEpochs, OfARealRecipeFitToo) {
  SKIP_UNLESS_LONG();
  std::vector<Json> clips = records("train.jsonl");
  for (const int seconds : {8, 16, 31}) clips.push_back(joined_clips(10 * seconds, seconds));
  expect_to_fit(source_folder() / "configs/tiny-ctc.yaml", clips,
                {"device=cpu", "train.threads=1", "batch.seconds=60", "batch.groups=4"}, 1800);
}

}  // namespace
}  // namespace headroom::test
