#include <cmath>

#include "base/process.h"
#include "tests/unit/data/read_audio.h"
#include "tests/unit/sources/sources.h"

namespace headroom::data {
namespace {

class Codecs : public Corpora {
 protected:
  static fs::path sample(const char* name) { return samples_folder() / "audio" / name; }

  // The error's RMS as a share of the expected audio's.
  static double error_of(const std::vector<float>& found, const std::vector<float>& expected) {
    if (found.size() != expected.size()) return INFINITY;
    double error = 0, energy = 0;
    for (size_t n = 0; n < found.size(); ++n) {
      error += std::pow(found[n] - expected[n], 2);
      energy += std::pow(expected[n], 2);
    }
    return std::sqrt(error / energy);
  }
};

TEST_F(Codecs, EveryFormatIsToldByItsContentAndKeepsItsTiming) {
  const std::vector<float> tone = read_audio(sample("tone.wav"), 8000);
  // A shift by one sample would give an error of 0.45.
  for (const auto& [name, limit] : std::vector<std::pair<const char*, double>>{{"tone.sph", 0},
                                                                               {"piped.flac", 0},
                                                                               {"ulaw.sph", 0.03},
                                                                               {"tone.ogg", 0.1},
                                                                               {"tone.opus", 0.2},
                                                                               {"tone.mp3", 0.1}}) {
    const fs::path misnamed = folder.write("sound.wav", contents_of(sample(name)));
    EXPECT_LE(error_of(read_audio(misnamed, 8000), tone), limit) << name;
  }
}

TEST_F(Codecs, AnMp3WithoutALengthIsReadToItsEnd) {
  const std::string once = contents_of(sample("no-length.mp3"));
  const size_t samples = read_audio(sample("no-length.mp3"), 8000).size();
  EXPECT_GE(samples, 2400);
  EXPECT_EQ(read_audio(folder.write("thrice.mp3", once + once + once), 8000).size(), 3 * samples);
}

TEST_F(Codecs, EveryDepthGivesTheSameSamples) {
  std::vector<float> coarse = noise(6 * 500);
  for (float& value : coarse) value = std::round(value * 128) / 128;
  std::vector<float> third;
  for (size_t n = 2; n < coarse.size(); n += 6) third.push_back(coarse[n]);
  for (const int format : {SF_FORMAT_WAV | SF_FORMAT_PCM_U8, SF_FORMAT_WAVEX | SF_FORMAT_PCM_24,
                           SF_FORMAT_WAV | SF_FORMAT_PCM_32, SF_FORMAT_WAV | SF_FORMAT_DOUBLE,
                           SF_FORMAT_RF64 | SF_FORMAT_PCM_16, SF_FORMAT_FLAC | SF_FORMAT_PCM_24,
                           SF_FORMAT_NIST | SF_FORMAT_PCM_16 | SF_ENDIAN_BIG}) {
    const fs::path path = write_audio(folder / "sound", coarse, 96000, format, 6);
    // libsndfile writes integers at a scale of one step less than it reads them at.
    EXPECT_THAT(AudioReader().read({.path = path, .channel = 2}).samples,
                testing::Pointwise(testing::FloatNear(1.01 / 128), third))
        << std::hex << format;
  }
}

TEST_F(Codecs, SpansOfLossyFilesAreSampleExactInAnyOrder) {
  std::vector<float> sweep(20 * 16000);
  for (int n = 0; n < std::ssize(sweep); ++n) sweep[n] = 0.5 * std::sin(n * (0.3 + n * 5e-7));
  constexpr int kMp3 = 0x230082;  // libsndfile 1.0 has no name for it.
  for (const int format :
       {SF_FORMAT_OGG | SF_FORMAT_VORBIS, SF_FORMAT_OGG | SF_FORMAT_OPUS, kMp3}) {
    const fs::path path = write_audio(folder / "sound", sweep, 16000, format);
    const std::vector<float> whole = read_audio(path, 16000);
    ASSERT_EQ(whole.size(), sweep.size());
    AudioReader reader;
    for (int trial = 0; trial < 150; ++trial) {
      // Near the start, anywhere, and in the last page.
      const int last = static_cast<int>(sweep.size()) - 800;
      const int step = RandomKey{}.derive(trial).below(trial % 3 == 1   ? last
                                                       : trial % 3 == 0 ? 70000
                                                                        : 3000,
                                                       0);
      const int start = trial % 3 == 2 ? last - step : step;
      const Audio audio = reader.read({path, start / 16000.0, 0.05, std::nullopt, true});
      // A shift by one sample would give 0.3 or more.
      ASSERT_LE(error_of(audio.samples, {whole.begin() + start, whole.begin() + start + 800}), 0.02)
          << std::hex << format << std::dec << " at " << start;
    }
  }
}

TEST_F(Codecs, ATruncatedFileOfAnyFormatIsNoticed) {
  for (const char* name : {"tone.wav", "tone.sph", "piped.flac", "tone.ogg", "tone.opus",
                           "tone.mp3", "no-length.mp3"}) {
    const std::string bytes = contents_of(sample(name));
    const fs::path path = folder.write(name, bytes.substr(0, bytes.size() - 301));
    EXPECT_THAT(refusal_of([&] { read_audio(path, 8000); }), HasSubstr("Copy it again")) << name;
  }
}

TEST_F(Codecs, TheWholePartOfATruncatedFileCanBeRead) {
  const fs::path path = folder.write("half.wav", wav().substr(0, 32000));
  EXPECT_EQ(AudioReader().read({path, 0.1, 0.35}).samples, part(1600, 5600));
  EXPECT_THAT(refusal_of([&] { AudioReader().read({path, 0.4, 0.2}); }), HasSubstr("truncated"));
}

TEST_F(Codecs, ChainedOpusIsReadWhole) {
  const std::string once = contents_of(sample("tone.opus"));
  const std::vector<float> tone = read_audio(sample("tone.opus"), 8000);
  const fs::path path = folder.write("thrice.opus", once + once + once);
  const std::vector<float> all = read_audio(path, 8000);
  ASSERT_EQ(all.size(), 3 * tone.size());
  EXPECT_TRUE(std::equal(tone.rbegin(), tone.rend(), all.rbegin()));
  const std::string tag = "TAG" + std::string(125, ' ');
  EXPECT_EQ(read_audio(folder.write("tagged.opus", once + tag + once + tag + once), 8000), all);
  const auto start = std::ssize(tone) * 2 - 400;
  const Audio across =
      AudioReader().read({path, static_cast<double>(start) / 8000, 0.1, std::nullopt, true});
  EXPECT_LE(error_of(across.samples, {all.begin() + start, all.begin() + start + 800}), 0.02);
}

TEST_F(Codecs, SamplesBeyondAWavHeadersLengthAreReadButTagsAreNot) {
  const auto pcm = [&](int samples) {
    return contents_of(
        write_audio(folder / "pcm.wav", part(0, samples), 16000, SF_FORMAT_WAV | SF_FORMAT_PCM_16));
  };
  const std::string early = pcm(4000), whole = pcm(16000);
  const std::vector<float> expected = read_audio(folder / "pcm.wav", 16000);
  const Audio audio =
      AudioReader().read({folder.write("stopped.wav", early + whole.substr(early.size()))});
  EXPECT_EQ(audio.samples, expected);
  EXPECT_THAT(audio.repair, HasSubstr("header"));
  const std::string list = std::string("LIST\0\2\0\0", 8) + std::string(512, 'x');
  for (const std::string& tail :
       {list, std::string(2, '\0') + list, "ID3" + std::string(500, '\3'), std::string(500, '\0')})
    EXPECT_EQ(read_audio(folder.write("tagged.wav", early + tail), 16000).size(), 4000);
  EXPECT_THAT(refusal_of([&] { read_audio(folder.write("joined.wav", early + early), 16000); }),
              HasSubstr("several WAV files"));
}

TEST_F(Codecs, FlacFilesThatWereJoinedAreNotReadInPart) {
  const std::string once = contents_of(
      write_audio(folder / "a.flac", noise(48000), 16000, SF_FORMAT_FLAC | SF_FORMAT_PCM_16));
  EXPECT_THAT(refusal_of([&] { read_audio(folder.write("joined.flac", once + once), 16000); }),
              HasSubstr("several FLAC files"));
}

TEST_F(Codecs, APauseGetsTheScaleOfItsFile) {
  std::vector<float> samples(8000, 5.5F);
  samples.resize(16000, 9000.5F);
  const fs::path path = write_audio(folder / "pause.wav", samples);
  AudioReader reader;
  EXPECT_EQ(reader.read({path, 0, 0.25}).samples, std::vector<float>(4000, 5.5F / 32768));
  EXPECT_EQ(reader.read({path, 0.25, 0.25}).samples, std::vector<float>(4000, 5.5F / 32768));
}

TEST_F(Codecs, FloatsOnTheScaleOfIntegersAreBroughtBack) {
  const auto scaled = [&](float factor) {
    std::vector<float> samples = part(0, 16000);
    for (float& sample : samples) sample *= factor;
    return write_audio(folder / "scaled.wav", samples);
  };
  EXPECT_EQ(read_audio(scaled(32768), 16000), part(0, 16000));
  EXPECT_GT(std::ranges::max(read_audio(scaled(12), 16000)), 1.4);
  for (const float factor : {200.0F, 0x1p31F})
    EXPECT_THAT(refusal_of([&] { read_audio(scaled(factor), 16000); }), HasSubstr("has a peak of"));
}

TEST_F(Codecs, OfChannelsThatCancelTheLoudestIsTaken) {
  const std::vector<float> right = noise(2000);
  const auto stereo = [&](const std::vector<float>& left, float factor) {
    std::vector<float> both;
    for (size_t n = 0; n < left.size(); ++n) both.insert(both.end(), {factor * left[n], right[n]});
    return AudioReader().read({write_audio(folder / "stereo.wav", both, 16000, kFloatWav, 2)});
  };
  EXPECT_EQ(stereo(right, -0.9F).samples, right);
  EXPECT_TRUE(stereo(noise(2000, 1), 1).averaged);
  EXPECT_TRUE(stereo(right, 0).averaged);
}

TEST_F(Codecs, FfmpegDecodesItsFormats) {
  if (run_program({"ffmpeg", "-version"}, true).status != 0)
    GTEST_SKIP() << "ffmpeg is not on PATH";
  const std::vector<float> tone = read_audio(sample("tone.wav"), 8000);
  const auto converted = [&](const std::string& name, const std::string& codec) {
    EXPECT_EQ(run_program({"ffmpeg", "-i", sample("tone.wav"), "-c:a", codec, folder / name}, true)
                  .status,
              0);
    return contents_of(folder / name);
  };
  for (const auto& [name, codec] : {std::pair{"a.m4a", "alac"}, {"a.mkv", "flac"}})
    EXPECT_EQ(read_audio(folder.write("-i $(x) 'odd'.mp3", converted(name, codec)), 8000), tone)
        << name;
  // AAC without a container does not say how much padding its encoder added.
  const std::string aac = converted("a.aac", "aac");
  for (const std::string& before :
       {std::string(), std::string("ID3\3\0\0\0\0\0\2xx", 12), std::string(40, '\0')}) {
    const std::vector<float> samples =
        read_audio(folder.write(fmt::format("aac-{}.mp3", before.size()), before + aac), 8000);
    ASSERT_GE(samples.size(), tone.size() + 1024);
    EXPECT_LE(error_of({samples.begin() + 1024, samples.begin() + 1024 + std::ssize(tone)}, tone),
              0.2);
  }
  // A recording of a stream begins in mid-frame.
  EXPECT_GE(read_audio(folder.write("rip.mp3", aac.substr(20)), 8000).size(), tone.size());
  const std::string matroska = contents_of(folder / "a.mkv");
  const fs::path half = folder.write("half.mkv", matroska.substr(0, matroska.size() * 3 / 4));
  EXPECT_THAT(refusal_of([&] { read_audio(half, 8000); }), HasSubstr("opy it again"));
}

TEST_F(Codecs, FfmpegIsHeldToOneLocalFileOfOneFormat) {
  const fs::path mock =
      folder.write("bin/ffmpeg", "#!/bin/sh\necho \"$@\" >\"$0.words\"\nexit 1\n");
  fs::permissions(mock, fs::perms::owner_all);
  const std::string path = std::getenv("PATH");
  setenv("PATH", mock.parent_path().c_str(), 1);
  const fs::path file = folder.write("list.m4a", std::string("\0\0\0 ftypM4A ", 12));
  EXPECT_THAT(refusal_of([&] { read_audio(file, 8000); }), HasSubstr("cannot decode"));
  setenv("PATH", path.c_str(), 1);
  EXPECT_THAT(contents_of(folder / "bin/ffmpeg.words"),
              AllOf(HasSubstr("-protocol_whitelist file -f mov -i file:/"),
                    testing::Not(HasSubstr("list.m4a"))));
}

TEST_F(Codecs, WhatIsNotDecodedIsNamed) {
  const auto why = [&](const std::string& bytes) {
    return refusal_of([&] { read_audio(folder.write("sound", bytes), 8000); });
  };
  EXPECT_THAT(why(std::string("\0\0\0 ftypM4A ", 12)), HasSubstr("MP4"));
  EXPECT_THAT(
      why(replaced(contents_of(sample("tone.sph")), "-s3 pcm", "-s26 pcm,embedded-shorten-v2.00")),
      HasSubstr("sph2pipe"));
}

}  // namespace
}  // namespace headroom::data
