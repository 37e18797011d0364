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

  // A model that knows these clips by heart.
  void train_to_speak(const std::string& manifest = "valid.jsonl") const {
    train(0, "run",
          small_.overrides +
              Words{"data.train=" + at(manifest), "train.steps=400", "loss.omega=0", "loss.sigma=0",
                    "batch.seconds=7", "batch.groups=1", "augment.mask_prob=0",
                    small_.config == kSmallZipformer ? "schedule.learning_rate=0.03"
                                                     : "schedule.learning_rate=0.015",
                    "schedule.decay_epochs=1000", "loss.ctc_weight=0.5"});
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
  // Runs a shell script, in which "$@" transcribes standard input and $0 is the test's folder. CTC
  // is the default here, since it learns a long utterance sooner.
  Finished piped(const std::string& script, const Words& more = {}) const {
    return execute(Words{"bash", "-c", script, folder.path(), PROGRAM, "transcribe", at("run"), "-",
                         "device=cpu", "decode.head=ctc"} +
                   more);
  }
  // The validation clips end to end, and a manifest of that.
  void write_speech(int sample_rate) const {
    std::string text;
    data::AudioReader reader;
    std::vector<float> all;
    for (const Json& clip : records("valid.jsonl")) {
      const data::Audio audio = reader.read({clip["audio_filepath"].get<std::string>()});
      std::ranges::copy(data::resample(audio.samples, audio.sample_rate, sample_rate),
                        std::back_inserter(all));
      text += clip["text"].get<std::string>() + " ";
    }
    data::write_audio(folder / "speech.wav", all, sample_rate);
    std::vector<int16_t> raw;
    raw.reserve(all.size());
    for (const float sample : all) raw.push_back(static_cast<int16_t>(std::lround(sample * 32767)));
    folder.write("speech.raw", {reinterpret_cast<const char*>(raw.data()), 2 * raw.size()});
    write_records("speech.jsonl", {{{"audio_filepath", at("speech.wav")}, {"text", text}}});
  }
  std::string transcribe_file(const Words& more = {}) const {
    return run(0,
               Words{"transcribe", at("run"), at("speech.wav"), "device=cpu", "decode.head=ctc"} +
                   more)
        .out;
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
  write_speech(8000);
  train_to_speak("speech.jsonl");
  const std::string text = transcribe_file();
  ASSERT_GT(text.size(), 10);
  EXPECT_EQ(piped(R"(cat "$0/speech.wav" | "$@")").out, text);
  EXPECT_EQ(piped(R"("$@" <"$0/speech.wav")").out, text);
  EXPECT_EQ(piped(R"(cat "$0/speech.raw" | "$@")", {"--raw", "8000"}).out, text);

  // The input ends only once there is some output.
  EXPECT_EQ(
      piped(
          R"({ cat "$0/speech.wav"; until [[ -s $0/out ]]; do sleep 0.1; done; } | "$@" >"$0/out"; cat "$0/out")")
          .out,
      text);

  // A signal ends it too, and what has been heard is not lost.
  const Finished stopped = piped(R"(mkfifo "$0/in"; "$@" <"$0/in" >"$0/live" & exec 3>"$0/in"
      cat "$0/speech.wav" >&3; until [[ -s $0/live ]]; do sleep 0.1; done; sleep 1; kill $!; wait $!)");
  EXPECT_EQ(stopped.status, 75);
  EXPECT_EQ(contents_of(folder / "live"), text);

  for (const std::string head : {"decode.head=transducer", "decode.head=ctc"}) {
    std::istringstream lines(piped(R"(cat "$0/speech.wav" | "$@")", {"--timestamps", head}).out);
    Json words = Json::array();
    for (std::string line; std::getline(lines, line);) words.push_back(Json::parse(line));
    EXPECT_FALSE(words.empty());
    EXPECT_EQ(words, Json::parse(transcribe_file({"--timestamps", head}))["words"]) << head;
  }

  // A pause is not a hang.
  const Finished paused =
      execute(Words{"bash", "-c", R"({ head -c 9000 "$0"; sleep 7; tail -c +9001 "$0"; } | "$@")",
                    at("speech.wav")} +
              launcher(2) +
              Words{PROGRAM, "transcribe", at("run"), "-", "device=cpu", "decode.head=ctc",
                    "cluster.timeout_seconds=3"});
  EXPECT_EQ(paused.out, text) << paused.log;

  write_speech(22050);
  EXPECT_EQ(piped(R"(cat "$0/speech.wav" | "$@")").out, transcribe_file());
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
  expect_refused(run(0, training("tuned") + small_.overrides + Words{"model.init=" + at("run")}),
                 "model.init is not one");
}

INSTANTIATE_TEST_SUITE_P(Both, Causal, testing::Values("causal_zipformer", "causal_conformer"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace headroom::test
