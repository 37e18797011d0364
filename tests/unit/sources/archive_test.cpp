#include "io/archive.h"

#include "base/memo.h"
#include "tests/unit/sources/sources.h"

namespace headroom::data {
namespace {

using Archives = Corpora;

TEST_F(Archives, GiveBackTheirMembersHoweverTheyWerePacked) {
  const Members members = {{"a.wav", wav()}, {"empty", ""}, {std::string(200, 'n') + "/é", "long"}};
  for (const Packing packing :
       {Packing::kTar, Packing::kGzippedTar, Packing::kZip, Packing::kStoredZip}) {
    const std::string bytes = packed(members, packing);
    const io::Archive archive(folder.write("packed", bytes), "");
    ASSERT_EQ(archive.members().size(), 3);
    for (const auto& [name, content] : members) {
      ASSERT_NE(archive.find(name), nullptr) << name;
      EXPECT_EQ(archive.open(*archive.find(name)).contents(), content);
    }
    EXPECT_EQ(archive.members()[0].unpacked,
              packing == Packing::kGzippedTar || packing == Packing::kZip);
    EXPECT_EQ(archive.find("none"), nullptr);
    EXPECT_THAT(refusal_of([&] {
                  io::Archive(folder.write("half", bytes.substr(0, bytes.size() / 2)), "");
                }),
                HasSubstr("truncated"));
  }
}

TEST_F(Archives, OneThatPythonWroteIsRead) {
  const io::Archive archive(samples_folder() / "audio/tones.zip", "");
  EXPECT_EQ(archive.open(archive.members().at(1)).contents(),
            contents_of(samples_folder() / "audio/tone.ogg"));
}

TEST(Memo, GrowsOnlyForWorkThatComesBack) {
  Memo<int> memo(2, 100);
  int made = 0;
  const auto pass = [&] {
    for (int key = 0; key < 10; ++key) memo.get(std::to_string(key), [&] { return ++made; });
    return std::exchange(made, 0);
  };
  EXPECT_EQ(pass(), 10);
  EXPECT_EQ(pass(), 8);
  EXPECT_EQ(pass(), 0);
}

}  // namespace
}  // namespace headroom::data
