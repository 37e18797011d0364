// Inputs that are odd or bad, as the commands meet them.

#include "data/prepare/foreign_features.h"
#include "tests/support/program/program.h"
#include "tests/unit/data/dataset.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

using Inputs = Program;

TEST_F(Inputs, TranscribeGoesOnPastABadFileAndTakesChannelsApart) {
  train(0, "run", {"train.steps=1", "model.head=ctc", "schedule.learning_rate=0"});
  data::AudioReader reader;
  std::vector<float> left = reader.read({folder / "clip 0.wav"}).samples, both;
  std::vector<float> right = reader.read({folder / "clip 1.wav"}).samples;
  right.resize(left.size());
  for (size_t n = 0; n < left.size(); ++n) both.insert(both.end(), {left[n], right[n]});
  const int rate = reader.read({folder / "clip 0.wav"}).sample_rate;
  data::write_audio(folder / "right.wav", right, rate);
  data::write_audio(folder / "call.wav", both, rate, data::kFloatWav, 2);
  const auto text_of = [&](const Words& words) {
    return run(0, Words{"transcribe", at("run")} + words).out;
  };
  const std::string first = text_of({at("clip 0.wav")}), second = text_of({at("right.wav")});
  ASSERT_NE(first, second);
  EXPECT_EQ(text_of({at("call.wav"), "--channel=each"}), first + second);
  EXPECT_EQ(text_of({at("call.wav"), "--channel=1"}), second);

  folder.write("bad.wav", "no audio");
  const Finished finished = run(0, {"transcribe", at("run"), at("clip 0.wav"), at("bad.wav"),
                                    at("absent.wav"), at("right.wav")});
  EXPECT_EQ(finished.status, 2);
  EXPECT_EQ(finished.out, first + "\n\n" + second);
  EXPECT_THAT(finished.log,
              AllOf(HasSubstr("bad.wav"), HasSubstr("absent.wav"), HasSubstr("2 of 4")));
  EXPECT_TRUE(Json::parse(text_of({at("bad.wav"), "--timestamps"})).contains("error"));
}

TEST_F(Inputs, OnlyNoiseMayLackTranscripts) {
  const fs::path noise = folder.write("noise.csv", "ID,wav,wav_format\nhum,clip 0.wav,wav\n");
  train(0, "run",
        {"train.steps=1", "augment.noise.prob=1", "augment.noise.manifest_path=" + noise.string()});
  ASSERT_EQ(run(0, {"prepare", noise, "--out", at("store")}).status, 0);
  const std::string mixed = "data.train=[" + at("train.jsonl") + "," + at("store") + "]";
  for (const Words& command :
       {training("mixed") + Words{mixed}, Words{"plan", at("small.yaml"), mixed},
        Words{"eval", at("run"), at("store")}}) {
    const Finished refused = run(0, command);
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.log, HasSubstr("had no transcript"));
  }
}

// A Kaldi folder with one utterance's features, made as Kaldi would.
class KaldiFeatures : public Program {
 protected:
  void SetUp() override {
    Program::SetUp();
    write_kaldi_folder(8000);
  }

  void write_kaldi_folder(int rate) const {
    const data::Audio audio = data::AudioReader().read({folder / "clip 0.wav"});
    data::write_audio(folder / "u.wav", audio.samples, audio.sample_rate);
    const std::vector<float> features = data::FrontEnd(
        {.kind = data::FrontEndConfig::Kind::kFbank,
         .sample_rate = rate,
         .mel_bins = 24,
         .window = rate / 40,
         .hop = rate / 100,
         .fft_size = rate / 8000 * 256,
         .normalize = data::FrontEndConfig::Normalization::kNone,
         .fbank = data::kKaldiFbank})(data::resample(audio.samples, audio.sample_rate, rate));
    std::string matrix = "[";
    for (size_t i = 0; i < features.size(); ++i)
      matrix += fmt::format("{}{}", i % 24 == 0 ? "\n" : " ", features[i]);
    folder.write("kaldi/feats.scp", "u " + folder.write("u.txt", matrix + " ]\n").string() + "\n");
    folder.write("kaldi/text", "u a\n");
  }

  Words keys() const {
    return {"data.train=" + at("kaldi"), "features.kind=fbank", "train.steps=2", "batch.seconds=1",
            "data.prefer=features"};
  }
};

TEST_F(KaldiFeatures, BringKaldisFrontEnd) {
  ASSERT_EQ(run(0, training("run") + keys() + Words{"train.stop_after=1"}).status, 75);
  train(0, "run", keys());
  EXPECT_THAT(contents_of(folder / "run/config.yaml"),
              AllOf(HasSubstr("sample_scale: 32768"), HasSubstr("snip_edges: true")));
}

TEST_F(KaldiFeatures, InAStoreSuitTheConfigThatPreparedIt) {
  const Words with_store = keys() + Words{"data.train=" + at("store")};
  const Finished prepared =
      run(0, Words{"prepare", at("kaldi"), "--out", at("store"), "--config", at("small.yaml")} +
                 with_store);
  ASSERT_EQ(prepared.status, 0) << prepared.log;
  train(0, "run", with_store);
}

TEST_F(KaldiFeatures, AreHeldAgainstTheirAudio) {
  const Words wrong = keys() + Words{"features.fbank.sample_scale=1"};
  EXPECT_THAT(run(0, training("unchecked") + wrong).log, HasSubstr("not its usual front end"));
  folder.write("kaldi/wav.scp", "u " + at("u.wav") + "\n");
  const Finished refused = run(0, training("checked") + wrong);
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.log, HasSubstr("would fail on audio"));
  train(0, "right", keys());
}

TEST_F(KaldiFeatures, ThatPrepareRefusesFailStatsToo) {
  fs::rename(folder / "u.txt", folder / "raw_mfcc_u.txt");
  folder.write("kaldi/feats.scp", "u " + at("raw_mfcc_u.txt") + "\n");
  const Finished finished = run(0, {"stats", at("kaldi")});
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.out, HasSubstr("1 utterances"));
  EXPECT_THAT(finished.log, HasSubstr("`mfcc`"));
}

TEST_F(KaldiFeatures, AreHeldAgainstTheirAudioByStatsToo) {
  write_kaldi_folder(16000);  // Without a config, Kaldi's usual rate is assumed.

  folder.write("kaldi/wav.scp", "u " + at("u.wav") + "\n");
  const Words stats = {"stats", at("kaldi"), "data.prefer=features"};
  const Finished matching = run(0, stats);
  EXPECT_EQ(matching.status, 0) << matching.log;

  data::Audio audio = data::AudioReader().read({folder / "u.wav"});
  for (float& sample : audio.samples) sample /= 8;
  data::write_audio(folder / "u.wav", audio.samples, audio.sample_rate);
  const Finished refused = run(0, stats);
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.log, HasSubstr("would fail on audio"));
}

TEST_F(Inputs, ControlCharactersInIdsAndPathsAreSpelledOut) {
  const std::string odd = "\x1b[2J\nforged";
  std::vector<Json> clips = records("train.jsonl");
  clips[0].update({{"id", odd}, {"text", std::string(400, 'e')}});
  clips[1]["audio_filepath"] = odd + ".wav";
  write_records("train.jsonl", clips);
  for (const Words& command : {Words{"stats", at("train.jsonl")},
                               training("run") + Words{"data.on_bad=skip", "train.steps=3"}}) {
    const Finished finished = run(0, command);
    EXPECT_THAT(
        finished.out + finished.log,
        AllOf(HasSubstr(R"(\x1b[2J\nforged)"), Not(HasSubstr("\x1b")), Not(HasSubstr("\nforged"))));
  }
}

}  // namespace
}  // namespace headroom::test
