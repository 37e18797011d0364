#include "data/audio/audio.h"
#include "tests/support/program/program.h"
#include "tests/unit/data/dataset.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

class Causal : public Program, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    Program::SetUp();
    folder.write("small.yaml", small_.config);
  }

  // A model that knows the validation clips by heart.
  void train_to_speak() const {
    train(0, "run",
          small_.overrides + Words{"data.train=" + at("valid.jsonl"), "train.steps=250",
                                   "loss.omega=0", "loss.sigma=0", "batch.seconds=7",
                                   "batch.groups=1", "augment.mask_prob=0",
                                   "schedule.learning_rate=0.015", "loss.ctc_weight=0.5"});
  }
  Json scores(const Words& keys, int ranks = 0) const {
    const Finished finished =
        run(ranks, Words{"eval", at("run"), at("valid.jsonl"), "--json", "device=cpu"} + keys);
    EXPECT_EQ(finished.status, 0) << finished.log;
    return Json::parse(finished.out);
  }
  static Words hypotheses(const Json& scores) {
    Words all;
    for (const Json& each : scores["utterances"]) all.push_back(each["hypothesis"]);
    return all;
  }
  // Runs a shell script, in which "$@" transcribes standard input and $0 is the test's folder.
  Finished piped(const std::string& script, const Words& more = {}) const {
    return execute(Words{"bash", "-c", script, folder.path(), PROGRAM, "transcribe", at("run"), "-",
                         "device=cpu"} +
                   more);
  }
  // The validation clips end to end. Returns their text, as the model gives it for the file.
  std::string write_speech(int sample_rate) const {
    data::AudioReader reader;
    std::vector<float> all;
    for (const Json& clip : records("valid.jsonl")) {
      const data::Audio audio = reader.read({clip["audio_filepath"].get<std::string>()});
      std::ranges::copy(data::resample(audio.samples, audio.sample_rate, sample_rate),
                        std::back_inserter(all));
    }
    data::write_audio(folder / "speech.wav", all, sample_rate);
    return run(0, {"transcribe", at("run"), at("speech.wav"), "device=cpu"}).out;
  }

  SmallModel small_ = small_model(GetParam());
};

TEST_P(Causal, TrainsTheSameOnAnyRanksWithAnyStrategy) {
  const Words keys = small_.overrides + Words{"train.steps=12", "batch.groups=3"};
  const std::vector<Json> expected = train(0, "1", keys);
  const Words thrifty = keys + Words{"memory.sharding=weights", "memory.recompute=on"};
  EXPECT_EQ(run(3, training("parts") + thrifty + Words{"train.stop_after=5"}).status, 75);
  expect_same_training(train(2, "parts", thrifty), expected);
}

TEST_P(Causal, DrawsItsChunksByStep) {
  const bool is_zipformer = small_.config == kSmallZipformer;
  const std::string key =
      is_zipformer ? "model.zipformer.chunk_sizes=" : "model.encoder.attention_context=";
  const Words frozen = small_.overrides + Words{"train.steps=12", "schedule.learning_rate=0",
                                                "model.zipformer.left_contexts=[16]"};
  const Words choices =
      is_zipformer ? Words{"[8]", "[-1]", "[8,-1]"} : Words{"[8,3]", "[5,0]", "[8,3,5,0]"};
  std::vector<std::vector<Json>> runs;
  for (const std::string& choice : choices)
    runs.push_back(train(0, std::to_string(runs.size()), frozen + Words{key + choice}));
  std::array draws = {0, 0};
  for (size_t step = 0; step < runs[2].size(); ++step) {
    for (const int i : {0, 1}) draws[i] += runs[2][step]["loss"] == runs[i][step]["loss"] ? 1 : 0;
  }
  EXPECT_EQ(draws[0] + draws[1], 12);
  EXPECT_THAT(draws, testing::Each(testing::Gt(0)));
}

TEST_P(Causal, IsScoredChunkByChunkAsUnderItsMask) {
  train_to_speak();
  for (const std::string head : {"decode.head=transducer", "decode.head=ctc"}) {
    const Json masked = scores({head}), chunked = scores({head, "decode.chunk_ms=160"});
    EXPECT_LT(masked["cer"], 0.8);
    EXPECT_FALSE(masked.contains("streaming"));
    EXPECT_EQ(hypotheses(chunked), hypotheses(masked));
    EXPECT_EQ(chunked["streaming"]["chunk_ms"], 160);
    EXPECT_EQ(chunked["streaming"]["left_context_ms"], 320);
    const Json longer = scores({head, "decode.chunk_ms=640"});
    EXPECT_GT(longer["streaming"]["emission_delay_ms"]["mean_wait"],
              chunked["streaming"]["emission_delay_ms"]["mean_wait"]);
  }
  const Words expected = hypotheses(scores({}));
  EXPECT_EQ(hypotheses(scores({"decode.chunk_ms=160"}, 3)), expected);
  EXPECT_EQ(hypotheses(scores({"decode.chunk_ms=160", "memory.sharding=weights"}, 2)), expected);
  EXPECT_EQ(hypotheses(scores({"decode.chunk_ms=160", "decode.beam=4"})),
            hypotheses(scores({"decode.beam=4"})));
  EXPECT_THAT(run(0, {"eval", at("run"), at("valid.jsonl"), "decode.chunk_ms=160"}).out,
              HasSubstr("emission delay: "));
}

TEST_P(Causal, TranscribesStandardInputAsItArrives) {
  train_to_speak();
  const std::string text = write_speech(8000);
  ASSERT_GT(text.size(), 10);
  EXPECT_EQ(piped(R"(cat "$0/speech.wav" | "$@")").out, text);
  EXPECT_EQ(piped(R"("$@" <"$0/speech.wav")").out, text);
  EXPECT_EQ(piped(R"(tail -c +45 "$0/speech.wav" | "$@")", {"--raw", "8000"}).out, text);
  // A recorder cannot know the length when it writes the header.
  EXPECT_EQ(
      piped(
          R"({ head -c 40 "$0/speech.wav"; printf '\0\0\0\0'; tail -c +45 "$0/speech.wav"; } | "$@")")
          .out,
      text);
  // The input ends only once there is some output.
  EXPECT_EQ(
      piped(
          R"({ cat "$0/speech.wav"; until [[ -s $0/out ]]; do sleep 0.1; done; } | "$@" >"$0/out"; cat "$0/out")")
          .out,
      text);

  std::istringstream lines(piped(R"(cat "$0/speech.wav" | "$@")", {"--timestamps"}).out);
  std::string words;
  for (std::string line; std::getline(lines, line);)
    words += (words.empty() ? "" : " ") + Json::parse(line)["word"].get<std::string>();
  EXPECT_EQ(words + "\n", text);

  const std::string resampled = write_speech(22050);
  EXPECT_EQ(piped(R"(cat "$0/speech.wav" | "$@")").out, resampled);
}

TEST_P(Causal, RefusesWhatItCannotDo) {
  train(0, "run", small_.overrides + Words{"train.steps=1"});
  const auto expect_refused = [](const Finished& finished, const char* message) {
    EXPECT_EQ(finished.status, 2);
    EXPECT_THAT(finished.log, HasSubstr(message));
  };
  const Words eval = {"eval", at("run"), at("valid.jsonl")};
  expect_refused(run(2, eval + Words{"decode.chunk_ms=170"}), "Give one, such as 160.");
  expect_refused(run(0, eval + Words{"decode.chunk_ms=160", "--worst", "3"}),
                 "--worst ranks by the loss");
  expect_refused(piped(R"(yes | "$@")"), "Pipe WAV into it, or give --raw RATE");
  expect_refused(piped(R"(true | "$@")", {"--raw", "8000"}), "standard input");
  expect_refused(piped(R"(true | "$@")", {"decode.beam=4"}), "a stream is decoded greedily");
  expect_refused(
      run(0, training("normalised") + small_.overrides + Words{"features.normalize=per_feature"}),
      "Set features.normalize=none");

  fs::remove_all(folder / "run");
  train(0, "run", {"train.steps=1"});
  expect_refused(run(0, eval + Words{"decode.chunk_ms=160"}), "this model is not causal");
  expect_refused(piped(R"(true | "$@")"), "Give it files");
}

INSTANTIATE_TEST_SUITE_P(Both, Causal, testing::Values("causal_zipformer", "causal_conformer"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace headroom::test
