#include "data/audio/audio_pipe.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sndfile.h>
#include <unistd.h>

#include <cmath>

#include "base/bad_input.h"
#include "tests/support/files.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;
using namespace std::string_literals;

class StandardInput : public testing::Test {
 protected:
  static constexpr int kRate = 8000;

  StandardInput() {
    for (int i = 0; i < 1234; ++i)
      clean.push_back(std::round(9000 * std::sin(0.1F * static_cast<float>(i))) / 32768);
  }
  ~StandardInput() override {
    dup2(original_, STDIN_FILENO);
    close(original_);
  }

  // Each gain makes a channel.
  std::string saved(int format, const std::vector<float>& gains = {1}) const {
    SF_INFO info{.samplerate = kRate, .channels = static_cast<int>(gains.size()), .format = format};
    SNDFILE* file = sf_open((folder_ / "saved").c_str(), SFM_WRITE, &info);
    sf_command(file, SFC_SET_CLIPPING, nullptr, SF_TRUE);
    std::vector<float> interleaved;
    for (const float sample : clean) {
      for (const float gain : gains) interleaved.push_back(gain * sample);
    }
    sf_write_float(file, interleaved.data(), std::ssize(interleaved));
    sf_close(file);
    return contents_of(folder_ / "saved");
  }

  std::vector<float> heard(const std::string& bytes, data::AudioPipe::Options options = {}) {
    folder_.write("input", bytes);
    const int input = open((folder_ / "input").c_str(), O_RDONLY);
    dup2(input, STDIN_FILENO);
    close(input);
    data::AudioPipe pipe(options, kRate, [](bool) { return true; });
    std::vector<float> all;
    for (std::vector<float> some; pipe.read(some);) all.insert(all.end(), some.begin(), some.end());
    return all;
  }
  std::string refusal(const std::string& bytes, data::AudioPipe::Options options = {}) {
    try {
      heard(bytes, options);
    } catch (const BadInput& bad) {
      return bad.what();
    }
    return "";
  }

  std::vector<float> clean;

 private:
  TempFolder folder_;
  int original_ = dup(STDIN_FILENO);
};

constexpr int kShortWav = SF_FORMAT_WAV | SF_FORMAT_PCM_16;
constexpr int kFloatWav = SF_FORMAT_WAV | SF_FORMAT_FLOAT;

TEST_F(StandardInput, GivesTheSameSamplesHoweverTheyWereSaved) {
  EXPECT_EQ(heard(saved(kShortWav)), clean);
  EXPECT_EQ(heard(saved(kShortWav | SF_ENDIAN_BIG)), clean);
  EXPECT_EQ(heard(saved(SF_FORMAT_WAVEX | SF_FORMAT_PCM_24, {1, 1})), clean);
  EXPECT_EQ(heard(saved(kShortWav, {1, -1})), clean);
  EXPECT_EQ(heard(saved(kShortWav, {0, 1}), {.channel = 1}), clean);
  EXPECT_EQ(heard(saved(kFloatWav)), clean);
  EXPECT_EQ(heard(saved(kFloatWav, {32768})), clean);
  EXPECT_EQ(heard(saved(kShortWav).substr(44), {.raw_rate = kRate}), clean);
}

TEST_F(StandardInput, ReadsPastAWrongLengthButNotIntoTags) {
  for (const std::string& length : {"\0\0\0\0"s, "\x20\x03\0\0"s, "\xFF\xFF\xFF\xFF"s})
    EXPECT_EQ(heard(saved(kShortWav).replace(40, 4, length)), clean);
  for (const int format : {kShortWav, kFloatWav})
    EXPECT_EQ(heard(saved(format) + "LIST\x10\0\0\0INFOINAM\4\0\0\0call"s), clean);
}

TEST_F(StandardInput, RefusesWhatItWouldMisread) {
  const std::string wav = saved(kShortWav);
  EXPECT_THAT(refusal(wav + wav), HasSubstr("several WAV files"));
  EXPECT_THAT(refusal(wav, {.raw_rate = kRate}), HasSubstr("Leave --raw out"));
  EXPECT_THAT(refusal(wav.substr(0, 44)), HasSubstr("no samples"));
  EXPECT_THAT(refusal(saved(kFloatWav, {100})), HasSubstr("within 1"));
}

}  // namespace
}  // namespace headroom::test
