#include <sys/resource.h>

#include <csignal>

#include "base/error.h"
#include "data/store/store.h"
#include "tests/unit/data/dataset.h"

namespace headroom::data {
namespace {

using test::refusal_of;
using testing::AllOf;
using testing::HasSubstr;

// Entries 0 to 39 are in a.wav and 40 to 49 in b.wav; a shard holds a few.
class Resuming : public Dataset {
 protected:
  Resuming() {
    write_audio(folder / "b.wav", noise(8000, 1));
    for (int i = 0; i < 10; ++i) manifest += "{\"audio_filepath\": \"b.wav\", \"text\": \"\"}\n";
    options = options_for(manifest);
    options.shard_bytes = 40'000;
  }

  // An import of which only these ranks get to write their shares.
  void interrupt(const std::vector<int>& finished, int ranks) const {
    Preparation preparation(options);
    const ImportPlan plan = preparation.begin();
    for (const int rank : finished) preparation.write_share(plan, rank, ranks);
  }

  // Finishes the import, holds it against an uninterrupted one, and gives the entries it had left.
  int64_t finish(int ranks) {
    EXPECT_THAT(refusal_of([&] { Corpus({options.out}, {}); }), HasSubstr("not a finished store"));
    Preparation preparation(options);
    const ImportPlan plan = preparation.begin();
    for (int rank = 0; rank < ranks; ++rank) preparation.write_share(plan, rank, ranks);
    const StoreSummary summary = preparation.finish();
    EXPECT_FALSE(fs::exists(staging()));

    PrepareOptions fresh = options_for(manifest);
    fresh.on_bad = options.on_bad;
    const Corpus expected = corpus_from(fresh);
    EXPECT_EQ(Corpus({options.out}, {}).fingerprint(), expected.fingerprint());
    EXPECT_EQ(summary.utterances, expected.size());
    EXPECT_EQ(test::contents_of(options.out / kStampsFile),
              test::contents_of(fresh.out / kStampsFile));
    int64_t left = 0;
    for (const EntryRange& range : plan.to_do) left += range.size();
    return left;
  }

  fs::path staging() const { return options.out / kStagingFolder; }
  fs::path some_staged(const char* extension) const {
    for (const fs::path& file : fs::directory_iterator(staging())) {
      if (file.extension() == extension) return file;
    }
    return {};
  }

  std::string manifest = spans(40);
  PrepareOptions options;
};

TEST_F(Resuming, DoesOnlyWhatIsLeftOnAnyRanks) {
  interrupt({1, 3}, 5);
  interrupt({1}, 3);
  EXPECT_EQ(finish(4), 20);
}

TEST_F(Resuming, RedoesPiecesThatAreDamaged) {
  interrupt({0}, 1);
  fs::resize_file(some_staged(".h5"), 1000);
  fs::resize_file(some_staged(".piece"), 30);
  EXPECT_THAT(finish(1), AllOf(testing::Gt(0), testing::Lt(25)));
}

TEST_F(Resuming, RedoesThePiecesOfChangedAudio) {
  interrupt({0, 1, 2, 3, 4}, 5);
  write_audio(folder / "b.wav", noise(8001, 2));
  EXPECT_EQ(finish(2), 10);
}

TEST_F(Resuming, StartsAgainForOtherSettingsOrLines) {
  options.front_end = FrontEndConfig{.preemphasis = 0.5};
  interrupt({0}, 2);
  options.front_end = FrontEndConfig{};
  interrupt({1}, 2);
  manifest = line() + manifest;
  write_file(options.sources[0], manifest);
  EXPECT_EQ(finish(1), 51);
}

TEST_F(Resuming, UndoesHalfAPublication) {
  const fs::path obstacle = options.out / shard_file(3);
  {
    Preparation preparation(options);
    preparation.write_share(preparation.begin(), 0, 1);
    fs::create_directory(obstacle);
    EXPECT_THROW(preparation.finish(), Error);
  }
  ASSERT_TRUE(fs::exists(options.out / shard_file(2)));
  fs::remove(obstacle);
  EXPECT_EQ(finish(1), 0);
}

TEST_F(Resuming, SkippingBadEntriesKeepsTheWorkOfTheRefusedImport) {
  manifest = line(R"("offset": 9, "text": "x")") + manifest;
  write_file(options.sources[0], manifest);
  EXPECT_THAT(refusal_of([&] { prepare(options); }), HasSubstr("1 bad entry"));
  EXPECT_THAT(refusal_of([&] { prepare(options); }), HasSubstr("1 bad entry"));
  options.on_bad = OnBad::kSkip;
  EXPECT_EQ(finish(1), 0);
  EXPECT_THAT(test::contents_of(options.out / kRejectsFile), HasSubstr("offset past the end"));
}

TEST_F(Resuming, ASecondImportIsRefusedWhileTheFirstLives) {
  Preparation first(options);
  const ImportPlan plan = first.begin();
  first.write_share(plan, 0, 2);
  EXPECT_THAT(refusal_of([&] { prepare(options); }), HasSubstr("another import is writing here"));
  first.write_share(plan, 1, 2);
  EXPECT_EQ(first.finish().utterances, 50);
}

TEST_F(Resuming, ARankThatOutlivesItsImportAddsNothingTwice) {
  const ImportPlan earlier = Preparation(options).begin();
  Preparation later(options);
  later.write_share(later.begin(), 0, 1);
  Preparation(options).write_share(earlier, 1, 3);
  later.finish();
  EXPECT_EQ(Corpus({options.out}, {}).fingerprint(), corpus_of(manifest).fingerprint());
}

TEST_F(Resuming, AMissingShareIsNoStore) {
  Preparation preparation(options);
  preparation.write_share(preparation.begin(), 0, 2);
  EXPECT_THAT([&] { preparation.finish(); },
              testing::ThrowsMessage<Error>(HasSubstr("entries 26 to 50 are not in")));
  EXPECT_FALSE(is_store(options.out));
}

TEST_F(Resuming, AFullDiskIsNamedAndLosesNothing) {
  interrupt({0}, 2);
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit full{10'000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &full);
  std::string message;
  try {
    testing::internal::CaptureStderr();  // It may be a file that is larger already.
    prepare(options);
  } catch (const Error& error) {
    if (error.status() == ExitStatus::kFailed) message = error.what();
  }
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  testing::internal::GetCapturedStderr();
  EXPECT_THAT(message, AllOf(HasSubstr("File too large"), HasSubstr("Check the free space")));
  EXPECT_EQ(finish(1), 25);
}

TEST_F(Resuming, AStoreNoticesChangedAudioAndOutlivesMissingAudio) {
  prepare(options);
  fs::remove(folder / "a.wav");
  EXPECT_EQ(prepare(options).utterances, 50);
  fs::last_write_time(folder / "b.wav", fs::file_time_type::clock::now() + std::chrono::hours(1));
  EXPECT_THAT(refusal_of([&] { prepare(options); }), HasSubstr("b.wav changed"));
  EXPECT_EQ(Preparation(options).why_outdated(false), std::nullopt);
}

TEST_F(Resuming, MendsTheDamagedShardsOfAFinishedStore) {
  options = options_for(spans(3) + line(R"("offset": 9, "text": "x")") + manifest);
  options.shard_bytes = 40'000;
  options.on_bad = OnBad::kSkip;
  prepare(options);
  const auto shard = [&](size_t number) { return options.out / shard_file(number); };
  std::vector<std::string> whole(read_catalog(options.out).shards.size());
  for (size_t i = 0; i < whole.size(); ++i) whole[i] = test::contents_of(shard(i));
  std::string flipped = whole[0];
  flipped[flipped.size() / 2] ^= 1;
  write_file(shard(0), flipped);
  fs::resize_file(shard(2), 1000);
  fs::remove(shard(whole.size() - 1));
  const auto untouched = fs::last_write_time(shard(1));

  Preparation preparation(options);
  const ImportPlan plan = preparation.begin();
  for (const int rank : {0, 1}) preparation.write_share(plan, rank, 2);
  EXPECT_EQ(preparation.finish().utterances, 53);
  for (size_t i = 0; i < whole.size(); ++i)
    EXPECT_TRUE(test::contents_of(shard(i)) == whole[i]) << i;
  EXPECT_TRUE(fs::last_write_time(shard(1)) == untouched);
  EXPECT_FALSE(fs::exists(staging()));

  write_file(shard(0), flipped);
  fs::remove(folder / "a.wav");
  EXPECT_THAT(refusal_of([&] { prepare(options); }),
              AllOf(HasSubstr(shard(0).string()), HasSubstr("its audio is gone")));
  EXPECT_TRUE(test::contents_of(shard(0)) == flipped);
}

TEST_F(Resuming, APathThatIsNoWholeStoreIsNamed) {
  prepare(options);
  for (const fs::path& part : {options.out / shard_file(0), options.out / kCatalogFile}) {
    EXPECT_THAT(refusal_of([&] { open_sources({part}, {}); }), HasSubstr("Give its folder"));
  }
  options.out.clear();
  EXPECT_THAT(refusal_of([&] { prepare(options); }), HasSubstr("path is empty"));
}

TEST_F(Resuming, SpansOfALossyFileDoNotDependOnWhereTheImportWasCut) {
  fs::create_symlink(test::source_folder() / "launch/demo-data/held-out.opus", folder / "c.opus");
  manifest.clear();
  for (int i = 0; i < 12; ++i) {
    manifest +=
        fmt::format(R"({{"audio_filepath": "c.opus", "offset": {}, "duration": 0.5, "text": ""}})"
                    "\n",
                    i / 2.0);
  }
  options = options_for(manifest);
  interrupt({1}, 3);
  EXPECT_EQ(finish(3), 8);
}

}  // namespace
}  // namespace headroom::data
