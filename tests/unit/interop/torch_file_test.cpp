#include "formats/torch_file.h"

#include <numeric>
#include <random>

#include "io/archive_writer.h"
#include "tests/support/files.h"

namespace headroom::checkpoint {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using Kind = formats::Pickle::Value::Kind;

io::ByteRange bytes_of(const fs::path& path) { return {path, "missing file"}; }

std::vector<float> all_of(const formats::TensorSource& source, const std::string& name) {
  const formats::Dimensions shape = source.shapes().at(name);
  return source.read(name, 0,
                     std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies()));
}

// tests/peers/torch_samples.py wrote these with PyTorch.
class TorchSample : public testing::TestWithParam<std::string> {
 protected:
  fs::path sample = test::source_folder() / "tests/unit/interop/samples" / (GetParam() + ".pt");
  test::TempFolder folder;
};

TEST_P(TorchSample, GivesViewsOfSharedStoragesInEveryType) {
  const formats::TorchFile file(bytes_of(sample));
  const auto tensors = file.tensors(*file.root().find("model"));
  EXPECT_THAT(tensors->shapes().at("transposed"), ElementsAre(6, 4));
  EXPECT_THAT(tensors->read("grid", 5, 3), ElementsAre(5, 6, 7));
  EXPECT_THAT(tensors->read("transposed", 2, 4), ElementsAre(12, 18, 1, 7));
  EXPECT_THAT(all_of(*tensors, "window"), ElementsAre(7, 9, 11, 13, 15, 17));
  EXPECT_THAT(all_of(*tensors, "repeated"), ElementsAre(18, 19, 18, 19));
  EXPECT_THAT(all_of(*tensors, "parameter"), ElementsAre(12, 13, 14, 15, 16, 17));
  EXPECT_THAT(all_of(*tensors, "empty"), ElementsAre());
  EXPECT_THAT(all_of(*tensors, "count"), ElementsAre(7));
  for (const char* name : {"half", "bfloat", "double"})
    EXPECT_THAT(all_of(*tensors, name), ElementsAre(-1.5, 0, 0.25, 96)) << name;
  EXPECT_THAT(test::refusal_of([&] { all_of(*tensors, "flags"); }),
              HasSubstr("flags has type BOOL"));
  EXPECT_THAT(test::refusal_of([&] { file.tensors(file.root()); }),
              HasSubstr("`model` is no plain tensor"));
}

TEST_P(TorchSample, NotesObjectsAndCallsNothing) {
  const formats::TorchFile file(bytes_of(sample));
  const formats::Pickle::Value& args = *file.root().find("args");
  EXPECT_EQ(args.text, "argparse.Namespace");
  EXPECT_EQ(args.state->find("rate")->real, 1e-3);
  EXPECT_EQ(args.state->find("big")->integer, -(int64_t{1} << 40));
  EXPECT_EQ(args.state->find("name")->text, "größe");
  EXPECT_EQ(args.state->find("on")->kind, Kind::kBool);
  EXPECT_EQ(args.state->find("off")->kind, Kind::kNone);
  const auto& other = file.root().find("other")->items;
  EXPECT_EQ(other.front()->text, "posix.mkdir");
  EXPECT_FALSE(fs::exists(other.front()->items.at(0)->text));
  EXPECT_EQ(other.back()->items.at(0), other.back());
}

TEST_P(TorchSample, IsRefusedWhereverItIsCut) {
  const std::string whole = test::contents_of(sample);
  for (size_t size = 0; size < whole.size(); size += size + 40 < whole.size() ? 13 : 1) {
    const fs::path cut = folder.write("cut.pt", whole.substr(0, size));
    ASSERT_THAT(test::refusal_of([&] { const formats::TorchFile file(bytes_of(cut)); }),
                HasSubstr("cut.pt"))
        << size;
  }
}

TEST_P(TorchSample, DamagedIsReadOrRefused) {
  const std::string whole = test::contents_of(sample);
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): it must repeat.
  int refused = 0;
  const int trials = test::wants_long_tests() ? 100'000 : 1500;
  for (int trial = 0; trial < trials; ++trial) {
    std::string bytes = whole;
    for (int edits = 1 + trial % 3; edits > 0; --edits) {
      const char borrowed = whole[random() % whole.size()];
      bytes[random() % bytes.size()] = trial % 2 == 0 ? borrowed : static_cast<char>(random());
    }
    try {
      const formats::TorchFile file(bytes_of(folder.write("damaged.pt", bytes)));
      const formats::Pickle::Value* model = file.root().find("model");
      const auto tensors = file.tensors(model != nullptr ? *model : file.root());
      for (const auto& entry : tensors->shapes()) {
        if (entry.first != "flags") all_of(*tensors, entry.first);
      }
    } catch (const Error& error) {
      ASSERT_EQ(error.status(), ExitStatus::kRefused) << trial << ": " << error.what();
      ++refused;
    }
  }
  EXPECT_GT(refused, trials / 10);
  EXPECT_LT(refused, trials);
}

INSTANTIATE_TEST_SUITE_P(Formats, TorchSample, testing::Values("zip", "protocol-5", "legacy"));

std::string tuple_of(const formats::Dimensions& numbers) {
  std::string bytes = "(";
  for (const int64_t number : numbers) bytes += {'K', static_cast<char>(number)};
  return bytes + "t";
}

TEST(TorchFile, ReadsAnyPartOfAnyViewAndRefusesOneBeyondItsStorage) {
  constexpr int kStored = 60;
  std::vector<float> counting(kStored);
  std::iota(counting.begin(), counting.end(), 0);
  const test::TempFolder folder;
  std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed): it must repeat.
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  for (int trial = 0; trial < 300; ++trial) {
    const int64_t offset = below(20);
    formats::Dimensions shape(below(4)), strides;
    std::vector<float> expected = {static_cast<float>(offset)};
    for (int64_t& length : shape) {
      length = 1 + below(4);
      strides.push_back(below(14));
      for (const float start : std::exchange(expected, {})) {
        for (int64_t i = 0; i < length; ++i)
          expected.push_back(start + static_cast<float>(i * strides.back()));
      }
    }
    io::ArchiveWriter zip(folder / "view.pt", io::ArchiveWriter::Format::kZip);
    zip.add("view/data.pkl",
            "\x80\x02}U\x01vctorch._utils\n_rebuild_tensor_v2\n((U\x07storagectorch\n"
            "FloatStorage\nU\x01kNNtQK"s +
                static_cast<char>(offset) + tuple_of(shape) + tuple_of(strides) + "tRs.");
    zip.add("view/data/k",
            {reinterpret_cast<const char*>(counting.data()), kStored * sizeof(float)});
    zip.finish();
    const formats::TorchFile file(bytes_of(folder / "view.pt"));
    if (expected.back() >= kStored) {
      EXPECT_THAT(test::refusal_of([&] { file.tensors(file.root()); }),
                  HasSubstr("beyond its data"));
      continue;
    }
    const int64_t first = below(std::ssize(expected)),
                  count = below(std::ssize(expected) - first + 1);
    ASSERT_EQ(file.tensors(file.root())->read("v", first, count),
              std::vector(expected.begin() + first, expected.begin() + first + count))
        << trial;
  }
}

TEST(Pickle, RefusesWhatIsPastALimitOrForeign) {
  const test::TempFolder folder;
  const auto refusal = [&](const std::string& bytes) {
    return test::refusal_of(
        [&] { const formats::TorchFile file(bytes_of(folder.write("a.pt", bytes))); });
  };
  // Tuples nested two million deep, which must also be freed without recursion.
  EXPECT_THAT(refusal("\x80\x02N" + std::string(formats::kMaxPickleInstructions, '\x85') + "."),
              HasSubstr("2000000 instructions"));
  EXPECT_THAT(refusal("\x80\x04\x8e" + std::string(8, '\xff')), HasSubstr("truncated"));
  EXPECT_THAT(refusal("\x80\x02}."), HasSubstr("PyTorch did not save it"));
  EXPECT_THAT(refusal("\x80\x02(ios\nsystem\n."), HasSubstr("the instruction 0x69"));
  EXPECT_THAT(refusal("<html>"), HasSubstr("neither a zip archive nor a pickle"));
  EXPECT_THAT(refusal("version https://git-lfs.github.com/spec/v1\n"), HasSubstr("git lfs pull"));

  fs::resize_file(folder.write("long.pt", "\x80\x02X\x01\x00\x00\x10"s),
                  2 * formats::kMaxPickleBytes);
  EXPECT_THAT(test::refusal_of([&] { const formats::Pickle pickle(bytes_of(folder / "long.pt")); }),
              HasSubstr("may have 256"));
}

}  // namespace
}  // namespace headroom::checkpoint
