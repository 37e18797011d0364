#include "base/text.h"
#include "data/audio/audio.h"
#include "tests/support/program/program.h"
#include "tests/unit/data/dataset.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Whisper : public Program {
 protected:
  void SetUp() override {
    Program::SetUp();
    folder.write("small.yaml", kSmallWhisper);
  }

  // Learns the validation clips by heart.
  void memorize(const std::string& name, const Words& overrides = {}) const {
    train(0, name,
          Words{"data.train=" + at("valid.jsonl"), "train.steps=300", "batch.seconds=5",
                "model.dropout.encoder=0", "model.dropout.activation=0", "augment.mask_prob=0",
                "loss.label_smoothing=0", "schedule.learning_rate=0.01"} +
              overrides);
  }
  Json score(const std::string& model, const Words& keys = {}) const {
    return json_of(Words{"eval", at(model), at("valid.jsonl")} + keys);
  }
  void set_languages(const std::string& name, const std::vector<std::string>& languages) const {
    std::vector<Json> clips = records(name);
    for (size_t i = 0; i < clips.size(); ++i) clips[i]["lang"] = languages[i % languages.size()];
    write_records(name, clips);
  }
};

TEST_F(Whisper, TrainsAlikeOnThreeRanksAndInTightMemory) {
  const Words keys = {"batch.seconds=12", "model.whisper.timestamps=0.5"};
  const std::vector<Json> expected = train(0, "alone", keys);
  expect_same_training(train(3, "three", keys + Words{"drill.oom=1@2"}), expected);

  const Json roomy = json_of(Words{"plan", at("small.yaml"), "data.train=" + at("train.jsonl")} +
                             keys)["ranks"][0];
  const int64_t tight =
      roomy["state_bytes"].get<int64_t>() + roomy["activation_bytes"].get<int64_t>() / 4;
  const std::vector<Json> metrics =
      train(0, "tight", keys + Words{fmt::format("memory.device={}B", tight)});
  expect_same_training(metrics, expected);
  EXPECT_GT(metrics.front()["micro_batches"], 1);
}

TEST_F(Whisper, LearnsTextAndLanguagesAndSurvivesExport) {
  std::vector<Json> clips = records("valid.jsonl");
  clips.resize(3);
  write_records("valid.jsonl", clips);
  set_languages("valid.jsonl", {"de", "en-US", "Chinese"});
  ASSERT_EQ(run(0, {"prepare", at("valid.jsonl"), "--out", at("store")}).status, 0);
  memorize("run", {"data.train=" + at("store"), "model.whisper.language=", "batch.seconds=2.5"});
  const Json scored = score("run");
  EXPECT_EQ(scored["wer"], 0);
  EXPECT_EQ(score("run", {"decode.beam=3"})["wer"], 0);
  ASSERT_EQ(run(0, {"export", at("run"), "--format", "hf", "--out", at("hf")}).status, 0);
  EXPECT_EQ(score("hf")["utterances"], scored["utterances"]);

  write_records("valid.jsonl", clips);
  const Json detected = score("run")["utterances"], told = score("run", {"data.lang=zh"});
  for (size_t i = 0; i < clips.size(); ++i) {
    EXPECT_EQ(detected[i]["lang"], Words({"de", "en", "zh"}).at(i));
    EXPECT_NEAR(detected[i]["loss"].get<double>(), scored["utterances"][i]["loss"].get<double>(),
                1e-4);
    EXPECT_EQ(told["utterances"][i]["lang"], "zh");
  }
  EXPECT_GT(told["loss"], scored["loss"].get<double>() + 1);
}

TEST_F(Whisper, AModelThatLearnedOnlyWithTimestampsDecodesWithoutShowingThem) {
  memorize("run", {"model.whisper.timestamps=1"});
  EXPECT_EQ(score("run")["wer"], 0);
}

TEST_F(Whisper, StopsALoopAndNeverGivesASuppressedToken) {
  std::vector<Json> clips = records("valid.jsonl");
  clips.resize(2);
  clips[0]["text"] = "so " + join(Words(30, "no"), " ");
  clips[1]["text"] = "zip";
  write_records("valid.jsonl", clips);
  memorize("run", {"tokenizer.kind=character", "model.whisper.decoder_positions=100",
                   "batch.seconds=1", fmt::format("model.whisper.suppressed=[{}]", int{'z'})});
  const auto hypothesis = [&](int index, const std::string& key) -> std::string {
    return score("run", {key})["utterances"][index]["hypothesis"];
  };
  EXPECT_THAT(hypothesis(0, "decode.beam=1"), testing::MatchesRegex("so( no?)?( n)?"));
  for (const std::string beam : {"decode.beam=1", "decode.beam=2"})
    EXPECT_THAT(hypothesis(1, beam), Not(HasSubstr("z")));
  EXPECT_THAT(hypothesis(0, "decode.stop_loops=false"), HasSubstr(join(Words(25, "no"), " ")));
}

TEST_F(Whisper, NeedsALanguageThatItHas) {
  const Finished none = run(0, training("run") + Words{"model.whisper.language="});
  EXPECT_EQ(none.status, 2);
  EXPECT_THAT(none.log, HasSubstr("data.lang"));
  train(0, "run", {"model.whisper.language=", "data.lang=de", "train.steps=1"});

  set_languages("train.jsonl", {"en", "en", "Klingon"});
  const Finished unknown = run(2, training("other"));
  EXPECT_EQ(unknown.status, 2);
  EXPECT_THAT(unknown.log, AllOf(HasSubstr("Klingon"), Not(HasSubstr("step 1/")),
                                 HasSubstr(records("train.jsonl")[2]["id"].get<std::string>())));
  const Finished replaced = run(0, training("other") + Words{"data.lang=de", "train.steps=1"});
  EXPECT_EQ(replaced.status, 0);
  EXPECT_THAT(replaced.log, HasSubstr("data.lang=de stands in"));
}

TEST_F(Whisper, AFineTunedModelKeepsTheLanguageAndTheSignsOfItsData) {
  train(0, "start",
        {"train.steps=1", "tokenizer.kind=character", "model.whisper.suppressed=[35,58]"});
  std::vector<Json> clips = records("valid.jsonl");
  clips[5]["text"] = "so: yes";
  write_records("train.jsonl", clips);
  folder.write("small.yaml", "{train: {steps: 2}, batch: {seconds: 3}, device: cpu}");
  const auto exported = [&](const std::string& name, const std::string& key) {
    const Words keys = {"model.init=" + at("start"), key};
    EXPECT_EQ(run(2, training(name) + keys + Words{"train.stop_after=1"}).status, 75);
    train(0, name, keys);
    EXPECT_EQ(run(0, {"export", at(name), "--format=hf", "--out", at(name + "-hf")}).status, 0);
    return Json::parse(contents_of(folder / (name + "-hf") / "generation_config.json"));
  };
  Json settings = exported("german", "data.lang=German");
  EXPECT_EQ(settings["language"], "de");
  EXPECT_EQ(settings["suppress_tokens"], Json({35}));
  set_languages("train.jsonl", {"zh", "de"});
  EXPECT_FALSE(exported("both", "train.seed=2").contains("language"));

  // Older folders give the language as a token that is forced.
  settings["forced_decoder_ids"][0][1] = settings["lang_to_id"]["<|zh|>"];
  settings.erase("language");
  settings.erase("lang_to_id");
  folder.write("german-hf/generation_config.json", settings.dump());
  EXPECT_EQ(score("german-hf")["utterances"][0]["lang"], "zh");
}

TEST_F(Whisper, RefusesATimestampThatHasNoToken) {
  std::vector<Json> clips = records("valid.jsonl");
  for (const std::string time : {"0.41", "0.5", "2.02", "2.00"}) {
    clips[1]["text"] = "<|0.00|> so<|" + time + "|>";
    write_records("train.jsonl", clips);
    const Finished finished = run(0, training(time) + Words{"train.steps=1"});
    EXPECT_EQ(finished.mentions("<|" + time + "|>, for which"), time == "2.00" ? 0 : 1)
        << finished.log;
  }
}

TEST_F(Whisper, NamesWhatIsTooLongBeforeTheFirstStep) {
  data::write_audio(folder / "fits.wav", std::vector<float>(32000, 0.1F), 16000);
  data::write_audio(folder / "long.wav", std::vector<float>(32001, 0.1F), 16000);
  std::vector<Json> clips = records("valid.jsonl");
  const auto add = [&](const char* id, const char* file, const std::string& text) {
    clips.push_back({{"id", id}, {"audio_filepath", at(file)}, {"text", text}});
  };
  add("just-fits", "fits.wav", std::string(20, 'z'));
  add("much-audio", "long.wav", "one");
  add("much-text", "fits.wav", std::string(21, 'z'));
  write_records("train.jsonl", clips);

  const Words keys = {"tokenizer.kind=character", "train.epochs=1"};
  const Finished refused = run(0, training("run") + keys);
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.log, AllOf(HasSubstr("much-audio, much-text"), Not(HasSubstr("just-fits"))));

  train(0, "run", keys + Words{"memory.max_skipped=1"});
  std::set<std::string> skipped;
  for (const Json& incident : records("run/incidents.jsonl")) {
    for (const Json& id : incident["utterances"]) skipped.insert(id.get<std::string>());
  }
  EXPECT_THAT(skipped, testing::ElementsAre("much-audio", "much-text"));
}

TEST_F(Whisper, DecodesALongFileToItsEnd) {
  memorize("run");
  std::vector<float> samples;
  std::vector<std::string> texts;
  data::AudioReader reader;
  int rate = 0;
  for (const Json& clip : records("valid.jsonl")) {
    data::Audio audio = reader.read({clip["audio_filepath"].get<std::string>()});
    audio.samples.resize(2 * (rate = audio.sample_rate));
    samples.insert(samples.end(), audio.samples.begin(), audio.samples.end());
    texts.push_back(clip["text"]);
  }
  data::write_audio(folder / "long.wav", samples, rate);
  const Finished finished = run(0, {"transcribe", at("run"), at("long.wav"), "--timestamps"});
  ASSERT_EQ(finished.status, 0) << finished.log;
  const Json result = Json::parse(finished.out);
  // The model knows the clips only at the start of a piece, which is where the first one lies.
  EXPECT_EQ(result["words"][0]["word"], texts[0]);
  std::vector<double> starts;
  for (const Json& word : result["words"]) starts.push_back(word["start"]);
  EXPECT_GE(starts.size(), texts.size());
  EXPECT_TRUE(std::ranges::is_sorted(starts));
  EXPECT_THAT(starts.back(), AllOf(testing::Gt(11), testing::Lt(14)));
}

TEST_F(Whisper, LargeFitsOnSmallCards) {
  const auto fits = [](const Words& keys) {
    return json_of(Words{"plan", "whisper-large-v3", "device=cuda", "memory.assumed_seconds=30"} +
                   keys)["fits"];
  };
  EXPECT_EQ(fits({"memory.device=22GiB"}), true);
  EXPECT_EQ(fits({"memory.device=16GiB", "--ranks=4"}), true);
  EXPECT_EQ(fits({"memory.device=8GiB", "model.lora.rank=16"}), true);
}

}  // namespace
}  // namespace headroom::test
