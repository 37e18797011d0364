#include <bit>
#include <cmath>

#include "data/sources/matrices/lilcom.h"
#include "data/sources/matrices/npy.h"
#include "tests/unit/sources/sources.h"

namespace headroom::data {
namespace {

using Lhotse = Corpora;
constexpr SourceOptions kFeatures{.prefer = SourceOptions::Prefer::kFeatures};

// The error's RMS as a share of the data's, against what Lhotse or Kaldi loads from a sample.
double error_in(const std::string& name) {
  const fs::path samples = samples_folder() / "lhotse";
  const fs::path file = samples / "expected" / (name.substr(0, name.find('.')) + ".npy");
  const std::vector<float> expected = read_npy(io::ByteRange(file, "")).values;
  std::vector<float> found;
  for (const Got& got :
       read_all(samples / name, name.starts_with("audio") ? SourceOptions{} : kFeatures)) {
    EXPECT_EQ(got.problem, "");
    found.insert(found.end(), got.values.begin(), got.values.end());
  }
  if (found.size() != expected.size()) return INFINITY;
  double error = 0, energy = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    error += std::pow(found[i] - expected[i], 2);
    energy += std::pow(expected[i], 2);
  }
  return std::sqrt(error / energy);
}

TEST_F(Lhotse, WhatItWroteIsReadAsItReadsIt) {
  for (const char* name :
       {"audio-cuts.jsonl.gz", "audio-shar", "features-shar", "features-lilcom_chunky.jsonl",
        "features-lilcom_files.jsonl", "features-numpy_files.jsonl", "features-numpy_hdf5.jsonl",
        "features-lilcom_hdf5.jsonl", "features-chunked_lilcom_hdf5.jsonl"}) {
    EXPECT_EQ(error_in(name), 0) << name;
  }
  for (const char* name : {"audio-channels.jsonl", "audio-mixes.jsonl", "features-mixes.jsonl",
                           "features-kaldiio.jsonl", "features-kaldi"}) {
    EXPECT_LE(error_in(name), 1e-6) << name;
  }
  EXPECT_LE(error_in("audio-transforms.jsonl"), 0.03);  // Its resampler has another filter.
}

TEST_F(Lhotse, ASupervisionThatReachesOutsideItsCutIsNotUsed) {
  const std::string early = R"({"start": -0.2, "duration": 0.3, "text": "early"})";
  const std::string inside = R"({"start": 0.25, "duration": 0.26, "text": "inside"})";
  const std::vector<Got> got =
      read_all(folder.write("c.jsonl", cut(inside) + cut(early + "," + inside) + cut(early)));
  EXPECT_EQ(got.at(0), (Got{"c", "inside", part(8000, 4000)}));
  EXPECT_EQ(got.at(1), (Got{"c", "inside", part(8000, 4000)}));
  EXPECT_THAT(got.at(2).problem, HasSubstr("c.jsonl:3: partial transcript"));
}

TEST_F(Lhotse, AMutedTrackSetsTheLevelAndIsNotHeard) {
  const std::string track = R"({"type": "MonoCut", "cut": )" + replaced(cut(), "\n", "");
  const std::vector<Got> got = read_all(folder.write(
      "c.jsonl", R"({"id": "m", "type": "MixedCut", "tracks": [)" + track + R"(, "snr": 20}, )" +
                     track + R"(, "offset": 9, "mute": true, "is_snr_reference": true}]})"));
  std::vector<float> expected = part(4000, 8000);
  for (float& sample : expected) sample /= 10;
  EXPECT_THAT(got.at(0).values, testing::Pointwise(testing::FloatNear(1e-7), expected));
}

TEST_F(Lhotse, ASharIsJoinedByOrderThenById) {
  const std::string c = replaced(cut(), "file", "shar");
  const std::string tar =
      packed({{"b.nodata", ""}, {"b.nometa", ""}, {"c.wav", wav()}, {"c.json", "{}"}});
  folder.write("shar/recording.000007.tar", tar);
  folder.write("shar/cuts.000007.jsonl", replaced(c, R"("c")", R"("b")") + c + c +
                                             replaced(replaced(c, "shar", "shar_ptr"), "a.wav",
                                                      "recording.000007.tar?o=1024&e=0"));
  const std::vector<Got> got = read_all(folder / "shar");
  EXPECT_THAT(got.at(0).problem, HasSubstr("has nothing for the cut `b`"));
  for (const int i : {1, 2, 3}) EXPECT_EQ(got.at(i), (Got{"c", "", part(4000, 8000)}));

  folder.write("shar/recording.000007.tar", packed({{"c.wav", wav()}, {"c.wav", wav()}}));
  EXPECT_THAT(why_stopped(folder / "shar"), HasSubstr("ids repeat"));
}

TEST_F(Lhotse, ASharOfFeaturesDoesNotFallBackOnAudioFromAnotherSpan) {
  const fs::path shar = samples_folder() / "lhotse/features-shar";
  EXPECT_EQ(read_all(shar, {.prefer = SourceOptions::Prefer::kAudio}), read_all(shar, kFeatures));
}

TEST_F(Lhotse, FeaturesAreTakenWhereTheAudioHasGone) {
  fs::copy(samples_folder() / "lhotse", folder / "copy", fs::copy_options::recursive);
  const fs::path cuts = folder / "copy/features-lilcom_chunky.jsonl";
  EXPECT_EQ(read_all(cuts).at(0).values.size(), 400);
  fs::remove_all(folder / "copy/audio");
  EXPECT_EQ(read_all(cuts), read_all(cuts, kFeatures));
  fs::resize_file(folder / "copy/feats/lilcom_chunky.lca", 100);
  EXPECT_THAT(problems_of(cuts), HasSubstr("are truncated"));
}

// lilcom's stream of integers.
std::string lilcom_stream(const std::vector<int32_t>& integers) {
  std::vector<uint32_t> folded;
  std::vector<int> widths;
  for (const int32_t value : integers) {
    folded.push_back(value >= 0 ? 2U * value : 2U * -(value + 1) + 1);
    widths.push_back(
        std::max<int>(std::bit_width(folded.back()), widths.empty() ? 0 : widths.back() - 1));
  }
  widths.push_back(widths.back());
  for (size_t i = folded.size(); i-- > 0;) widths[i] = std::max(widths[i], widths[i + 1] - 1);

  std::string bytes("L\0", 2);
  int used = 8;
  const auto put = [&](uint32_t value, int bits) {
    for (int bit = 0; bit < bits; ++bit, ++used) {
      if (used % 8 == 0) bytes += '\0';
      bytes.back() = static_cast<char>(bytes.back() | (value >> bit & 1) << used % 8);
    }
  };
  put(widths[0], 5);
  for (size_t i = 0; i < folded.size(); ++i) {
    const int width = widths[i], next = widths[i + 1], previous = widths[i - (i > 0)];
    if (width > 0) {
      next == width ? put(0, 1) : put(next > width ? 3 : 1, 2);
      put(folded[i], width - (previous <= width && next <= width));
    } else if (previous > 0) {
      uint32_t run = 1;
      while (i + run < folded.size() && widths[i + run] == 0) ++run;
      const int bits = static_cast<int>(std::bit_width(run)) - 1;
      put(1U << bits, bits + 1);
      put(run, bits);
    }
  }
  return bytes;
}

// As a writer with this rounding would store the values, which become what it would read back.
std::string lilcom_of(std::vector<float>& values, int columns, bool fused) {
  constexpr int kAbove = 160, kLeft = 140;  // Of 256, so that errors grow.
  std::vector<int32_t> integers = {2,      -5,      static_cast<int>(values.size()) / columns,
                                   kAbove, columns, kLeft};
  for (int i = 0; i < std::ssize(values); ++i) {
    // Volatile, so that the compiler fuses nothing itself.
    const volatile float left = i % columns > 0 ? values[i - 1] * (kLeft / 256.0F) : 0;
    const float above = i >= columns ? values[i - columns] : 0;
    const volatile float product = above * (kAbove / 256.0F);
    const float predicted = fused ? std::fma(above, kAbove / 256.0F, left) : left + product;
    integers.push_back(static_cast<int32_t>(std::lround((values[i] - predicted) * 32)));
    values[i] = predicted + static_cast<float>(integers.back()) / 32;
  }
  return lilcom_stream(integers);
}

std::vector<float> log_energies(int count, int seed) {
  std::vector<float> values = noise(count, seed);
  for (float& value : values) value = 20 * value - 8;
  return values;
}

TEST(Lilcom, AnyMatrixComesBack) {
  for (int trial = 0; trial < 200; ++trial) {
    const RandomKey key = RandomKey{}.derive(trial);
    const int columns = 1 + key.below(9, 0);
    std::vector<float> values = log_energies(columns * (1 + key.below(9, 1)), trial);
    std::fill_n(values.begin(), key.below(values.size() + 1, 2), 0);  // For runs of zeros.
    const std::string bytes = lilcom_of(values, columns, trial % 2 == 1);
    auto rounding = trial % 2 == 1 ? LilcomRounding::kFused : LilcomRounding::kSeparate;
    ASSERT_EQ(decode_lilcom(bytes, "it", rounding).values, values);
    for (const std::string& damaged : {bytes.substr(0, bytes.size() - 1), bytes + "x"}) {
      ASSERT_THROW(decode_lilcom(damaged, "it", rounding), BadInput);
    }
  }
}

TEST(Lilcom, AFewBytesCannotClaimGigabytes) {
  auto rounding = LilcomRounding::kUnknown;
  const auto why = [&](int rows) {
    return refusal_of([&] {
      decode_lilcom(lilcom_stream({2, -5, rows, 0, 80, 0}), "it", rounding);
    });
  };
  EXPECT_THAT(why(1 << 20), HasSubstr("may unpack to 250 times"));
  EXPECT_THAT(why(1 << 29), HasSubstr("a matrix may have 268435456 values"));
}

TEST_F(Lhotse, ALongMatrixShowsTheRoundingThatAShortOneNeeds) {
  for (const bool fused : {false, true}) {
    std::string cuts;
    std::vector<Got> expected;
    for (const int frames : {12, 400}) {
      expected.push_back({"c", "", log_energies(80 * frames, frames)});
      folder.write(std::to_string(frames), lilcom_of(expected.back().values, 80, fused));
      cuts += fmt::format(
          R"({{"id": "c", "type": "MonoCut", "start": 0, "duration": {0}e-2, "supervisions": [], )"
          R"("features": {{"type": "fbank", "num_features": 80, "frame_shift": 0.01, "start": 0, )"
          R"("duration": {0}e-2, "sampling_rate": 8000, "storage_type": "lilcom_files", )"
          R"("storage_path": ".", "storage_key": "{0}"}}}})"
          "\n",
          frames);
    }
    EXPECT_EQ(read_all(folder.write("c.jsonl", cuts)), expected) << fused;
  }
}

TEST_F(Lhotse, NumpyFilesOfOtherTypesAndOrders) {
  const auto read = [&](const std::string& header, std::string_view data) {
    const std::string start =
        std::string("\x93NUMPY\x01\0", 8) + static_cast<char>(header.size()) + '\0';
    return read_npy(io::ByteRange(folder.write("f.npy", start + header + std::string(data)), ""))
        .values;
  };
  const std::string halves = "{'descr': '<f2', 'fortran_order': True, 'shape': (2, 2), }";
  const std::string_view data("\0\x3C\0\xC1\x01\0\xFF\x7B", 8);
  EXPECT_THAT(read(halves, data), ElementsAre(1, 0x1p-24, -2.5, 65504));
  EXPECT_THAT(read("{'descr': '<f8', 'shape': (1, 1)}", {"\0\0\0\0\0\0\x08\x40", 8}),
              ElementsAre(3));
  EXPECT_THAT(refusal_of([&] { read(replaced(halves, "f2", "i2"), data); }), HasSubstr("floating"));
  EXPECT_THAT(refusal_of([&] { read(replaced(halves, "2)", "3)"), data); }),
              HasSubstr("truncated"));
  EXPECT_THAT(refusal_of([&] { read(replaced(halves, "2)", "2, 1)"), data); }),
              HasSubstr("not a matrix"));
}

}  // namespace
}  // namespace headroom::data
