#include "data/sources/paths.h"
#include "io/archive.h"
#include "io/text_file.h"
#include "io/unpack_limit.h"
#include "tests/fuzz/parsers.h"
#include "tests/unit/data/read_audio.h"
#include "tests/unit/sources/sources.h"

namespace headroom::data {
namespace {

using Limits = Corpora;

TEST_F(Limits, OnALineHoldInEveryLayout) {
  const std::string words(io::kMaxLineBytes, 'a');
  folder.write("k/wav.scp", "u a.wav\n");
  folder.write("k/text", "u " + words);
  folder.write("f.wrd", words + "a");
  for (const fs::path& source :
       {folder.write("m.json", line(R"("text": ")" + words + '"')), folder / "k",
        folder.write("array.json", "[" + line(R"("text": ")" + words + '"') + "]"),
        folder.write("t.csv", "path,text\na.wav," + words), folder.write("f.tsv", ".\na.wav\t1"),
        folder.write("1-2.trans.txt", "a " + words)}) {
    EXPECT_THAT(problems_of(source), HasSubstr("a line may have 4.0 MiB")) << source;
  }
  EXPECT_EQ(read_all(folder.write("f.wrd", words).replace_extension(".tsv")).at(0).text, words);
}

TEST_F(Limits, OnNesting) {
  const auto nested = [&](int depth) {
    return problems_of(folder.write(
        "m.json", line("\"x\": " + std::string(depth - 1, '[') + std::string(depth - 1, ']'))));
  };
  EXPECT_EQ(nested(64), "");
  EXPECT_THAT(nested(65), HasSubstr("nested 64 deep"));
  EXPECT_THAT(nested(1'000'000), HasSubstr("nested 64 deep"));
}

TEST_F(Limits, OnWhatAFileUnpacksTo) {
  const std::string blanks(io::kFreelyUnpackedBytes + kMiB, ' ');
  EXPECT_THAT(why_stopped(folder.write("m.json.gz", gzipped(line() + blanks))),
              HasSubstr("may unpack to 250 times"));
  for (const Packing packing : {Packing::kGzippedTar, Packing::kZip}) {
    EXPECT_THAT(refusal_of([&] {
                  io::Archive(folder.write("a", packed({{"a", blanks}}, packing)), "");
                }),
                HasSubstr("may unpack to 250 times"));
  }
}

TEST_F(Limits, OnTheLengthOfAudioNeedNoDecoding) {
  const std::string padded =
      R"({"id": "m", "type": "MixedCut", "tracks": [{"offset": 1e7, "cut": )" +
      replaced(cut(), "\n", "") + "}]}";
  EXPECT_THAT(problems_of(folder.write("c.jsonl", padded)), HasSubstr("may last 3 hours"));
  // A FLAC header that claims 2^35 samples.
  std::string flac = contents_of(write_audio(folder / "f.flac", noise(100), 16000, kFlac));
  flac[21] |= 8;
  EXPECT_THAT(refusal_of([&] { read_audio(folder.write("f.flac", flac), 16000); }),
              HasSubstr("may last 3 hours"));
}

TEST_F(Limits, OnTheSampleRate) {
  const auto problems_at = [&](int rate) {
    write_audio(folder / "a.wav", noise(16000), rate);
    return problems_of(folder.write("m.json", line()));
  };
  for (const int rate : {1'000, 384'000}) EXPECT_EQ(problems_at(rate), "");
  for (const int rate : {999, 384'001})
    EXPECT_THAT(problems_at(rate), HasSubstr("from 1000 to 384000 Hz"));
}

TEST_F(Limits, OnACommandsOutput) {
  // The file has a hole, so it takes no room.
  folder.write("k/wav.scp", "u dd bs=1 seek=8G count=0 of=/dev/stdout |\n");
  EXPECT_THAT(problems_of(folder / "k", {.run_commands = true}), HasSubstr("may have 8 GiB"));
}

TEST_F(Limits, OnAnArchivesMembers) {
  const io::ByteRange tar(folder.write("a.tar", packed({{"a", ""}, {"b", ""}, {"c", ""}})), "");
  EXPECT_EQ(io::Archive(tar, 3).members().size(), 3);
  EXPECT_THAT(refusal_of([&] { io::Archive(tar, 2); }), HasSubstr("may have 2 members"));
}

TEST_F(Limits, OnTheLinesOfARow) {
  const auto read_row_of = [&](int lines) {
    std::string text = "x";
    for (int line = 1; line < lines; ++line) text += "\nx";
    return read_all(folder.write("t.csv", "path,text\na.wav,\"" + text + "\"\n")).at(0);
  };
  EXPECT_EQ(read_row_of(65).text.size(), 2 * 65 - 1);
  EXPECT_THAT(read_row_of(66).problem, HasSubstr("t.csv:2"));
}

TEST_F(Limits, OnARange) {
  EXPECT_THAT(refusal_of([] { expand_list("m_{0..99999999999}.json"); }),
              HasSubstr("1000000 files"));
}

// Overwrites, inserts, removes or repeats a few bytes, or cuts the end off.
std::string damaged(std::string bytes, RandomKey key) {
  constexpr std::string_view kTelling("{}[]\",:;|.\\ \t\n\r-e0129\0\x7F\x80\xFF", 25);
  for (int left = 1 + key.below(3, 0); left > 0 && !bytes.empty(); --left) {
    key = key.derive(left);
    // Binary formats have their structure at the start.
    const size_t at =
        key.below(key.below(2, 1) == 0 ? std::min<size_t>(bytes.size(), 64) : bytes.size(), 2);
    const char byte = kTelling[key.below(kTelling.size(), 3)];
    switch (key.below(8, 4)) {
      case 0: bytes.resize(at); break;
      case 1: bytes.insert(at, 1, byte); break;
      case 2: bytes.erase(at, 1 + key.below(8, 5)); break;
      case 3: bytes.insert(at, bytes.substr(at, key.below(64, 5))); break;
      case 4: bytes[at] = static_cast<char>(bytes[at] ^ 1 << key.below(8, 5)); break;
      default: bytes[at] = byte;
    }
  }
  return bytes;
}

class EveryParser : public testing::TestWithParam<test::Parser> {};

TEST_P(EveryParser, ReadsOrRefusesAnyDamagedFile) {
  const test::Workbench bench(test::source_folder());
  const std::vector<std::string> seeds = bench.seeds_of(GetParam());
  for (const std::string& seed : seeds) ASSERT_GT(bench.feed(GetParam(), seed), 0) << seed;
  for (int trial = 0; trial < 400; ++trial) {
    const std::string bytes = damaged(seeds[trial % seeds.size()], RandomKey{}.derive(trial));
    ASSERT_NO_THROW(bench.feed(GetParam(), bytes)) << "trial " << trial;
  }
}

INSTANTIATE_TEST_SUITE_P(, EveryParser, testing::ValuesIn(test::parsers()),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace headroom::data
