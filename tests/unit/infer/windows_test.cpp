#include "infer/windows.h"

#include <gtest/gtest.h>
#include <sndfile.h>

#include <cmath>

#include "base/random.h"
#include "tests/support/files.h"

namespace headroom::infer {
namespace {

TEST(WindowReader, CoversAFileInOverlappingWindows) {
  constexpr int kRate = 11025;
  const test::TempFolder folder;
  for (const int length : {1, 2 * kRate, 2 * kRate + 500, 5 * kRate, 9 * kRate + 3000}) {
    std::vector<float> samples(length);
    for (int i = 0; i < length; ++i) samples[i] = RandomKey{}.uniform(i);
    SF_INFO info{.samplerate = kRate, .channels = 1, .format = SF_FORMAT_WAV | SF_FORMAT_FLOAT};
    SNDFILE* file = sf_open((folder / "a.wav").c_str(), SFM_WRITE, &info);
    sf_write_float(file, samples.data(), length);
    sf_close(file);

    WindowReader reader({folder / "a.wav"}, 2, kRate);
    Window window = reader.next();
    EXPECT_EQ(window.start, 0);
    EXPECT_EQ(window.is_last, length < 5 * kRate);
    while (true) {
      EXPECT_EQ(window.samples, std::vector(samples.begin() + std::lround(window.start * kRate),
                                            samples.begin() + std::lround(window.end * kRate)));
      if (window.is_last) break;
      const double end = window.end;
      EXPECT_NEAR(end - window.start, 2, 1e-4);
      window = reader.next();
      EXPECT_NEAR(end - window.start, 0.5, 1e-4);
    }
    EXPECT_EQ(std::lround(window.end * kRate), length);
  }
}

}  // namespace
}  // namespace headroom::infer
