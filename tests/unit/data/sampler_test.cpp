#include "data/sampling/sampler.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "data/sampling/groups.h"

namespace headroom::data {
namespace {

using testing::IsEmpty;

constexpr int kLongestFrames = 2000;

Sampler::Length length_of(int64_t index) {
  const int frames = 1 + RandomKey{}.derive(index).below(kLongestFrames, 0);
  return {frames, frames / 100.0};
}

int64_t frames_in(const Group& group) {
  int64_t frames = 0;
  for (const Draw& draw : group) frames += draw.frames;
  return frames;
}

TEST(Sampler, CutsAStreamOfWholeEpochsByTime) {
  for (const auto& setting : std::vector<std::pair<int64_t, int64_t>>{
           {1, 3}, {3, 500}, {65, 5}, {1000, 60}, {40'000, 3000}}) {
    const auto [size, seconds] = setting;
    const int64_t step_frames = seconds * 100;
    Sampler sampler(size, length_of, seconds, 1);
    std::vector<int64_t> stream;
    int64_t clock = 0;
    for (int64_t step = 1; step <= sampler.steps_for_epochs(2); ++step) {
      const std::vector<Draw> draws = sampler.step(step);
      ASSERT_FALSE(draws.empty());
      for (const Draw& draw : draws) {
        ASSERT_EQ(clock / step_frames, step - 1);
        ASSERT_EQ(draw.position, std::ssize(stream));
        ASSERT_EQ(draw.frames, length_of(draw.index).frames);
        clock += std::min<int64_t>(draw.frames, step_frames);
        stream.push_back(draw.index);
      }
    }
    ASSERT_GE(stream.size(), 2 * size);
    const auto second = stream.begin() + size;
    EXPECT_TRUE(size < 10 || !std::equal(stream.begin(), second, second));
    std::vector<int64_t> all(size);
    std::iota(all.begin(), all.end(), 0);
    for (const auto epoch : {stream.begin(), second}) {
      std::sort(epoch, epoch + size);
      EXPECT_TRUE(std::equal(all.begin(), all.end(), epoch));
    }
  }
}

TEST(Sampler, AStepDependsOnTheSeedAndNotOnEarlierCalls) {
  Sampler sampler(20'000, length_of, 600, 1);
  for (const int64_t step : {1'000'000, 3, 170, 171, 2, 335}) {
    EXPECT_EQ(sampler.step(step), Sampler(20'000, length_of, 600, 1).step(step));
  }
  EXPECT_NE(sampler.step(1), Sampler(20'000, length_of, 600, 2).step(1));
}

TEST(Sampler, MixesASmallCorpusFullyAndReadsALargeOneInBlocks) {
  const auto blocks_in_first_step = [](int64_t size, double seconds) {
    std::set<int64_t> blocks;
    for (const Draw& draw : Sampler(size, length_of, seconds, 1).step(1)) {
      blocks.insert(draw.index / 64);
    }
    return blocks.size();
  };
  EXPECT_EQ(blocks_in_first_step(6400, 10'000), 100);
  EXPECT_EQ(blocks_in_first_step(64 * 256 * 10, 100'000), 256);
}

TEST(Sampler, ConvertsBetweenStepsAndEpochs) {
  const Sampler sampler(
      100,
      [](int64_t) {
        return Sampler::Length{200, 2};
      },
      40, 0);
  EXPECT_EQ(sampler.steps_for_epochs(3), 15);
  EXPECT_EQ(sampler.steps_for_epochs(0.5), 3);
  EXPECT_EQ(sampler.steps_for_epochs(0), 1);
  EXPECT_EQ(sampler.epoch_at(10), 2);
}

TEST(Mixing, KeepsEachCorpusAtItsShareAndInWholeEpochs) {
  const std::vector<int64_t> sizes = {20'000, 3, 300};
  const Mix mix = mix_of(sizes, {2, 1, 5});
  Sampler sampler(20'303, length_of, 20, 1, mix);
  const auto corpus_of = [](const Draw& draw) {
    return draw.index < 20'000 ? 0 : draw.index < 20'003 ? 1 : 2;
  };
  std::vector<int64_t> frames(3), visits(20'303);
  int64_t position = 0, clock = 0;
  for (int64_t step = 1; step <= 2000; ++step) {
    const std::vector<Draw> draws = sampler.step(step);
    ASSERT_FALSE(draws.empty());
    for (const Draw& draw : draws) {
      ASSERT_EQ(draw.position, position++);
      ASSERT_EQ(clock / 2000, step - 1);
      clock += draw.frames;
      frames[corpus_of(draw)] += draw.frames;
      ++visits[draw.index];
    }
    for (int i = 0; i < 3; ++i) ASSERT_NEAR(frames[i], mix[i].share * clock, 2 * kLongestFrames);
  }
  auto first = visits.begin();
  for (const int64_t size : sizes) {
    const auto [fewest, most] = std::minmax_element(first, first + size);
    EXPECT_LE(*most - *fewest, 1);
    first += size;
  }
}

TEST(Mixing, AStepDoesNotDependOnEarlierCalls) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    const RandomKey key = RandomKey{}.derive(seed);
    std::vector<int64_t> sizes(2 + key.below(5, 0));
    std::vector<double> weights;
    for (int64_t& size : sizes) {
      size = 1 + key.below(seed == 0 ? 40'000 : 100, 1 + weights.size());
      weights.push_back(std::pow(1000, key.uniform(10 + weights.size())));
    }
    const auto make = [&] {
      return Sampler(std::reduce(sizes.begin(), sizes.end()), length_of,
                     seed == 0 ? 20'000 : 7 * seed, seed, mix_of(sizes, weights));
    };
    Sampler in_order = make(), jumping = make();
    for (const int64_t first : {1, 5'000'000}) {
      for (int64_t step = first; step < first + 30; ++step) {
        const std::vector<Draw> draws = in_order.step(step);
        if (step % 3 != 0) continue;
        ASSERT_EQ(jumping.step(step), draws) << "seed " << seed;
      }
    }
  }
}

TEST(Mixing, AnEpochIsAsMuchAudioAsAllTheCorporaHold) {
  const auto two_seconds = [](int64_t) { return Sampler::Length{200, 2}; };
  const Sampler sampler(100, two_seconds, 40, 0, mix_of({80, 20}, {1, 1}));
  EXPECT_EQ(sampler.steps_for_epochs(3), 15);
  EXPECT_THAT(sampler.passes_in_epoch(), testing::ElementsAre(0.625, 2.5));
}

TEST(Groups, HoldEveryDrawOnceAtNearlyEqualCost) {
  for (const auto& setting :
       std::vector<std::pair<double, int>>{{30, 1}, {30, 50}, {600, 7}, {400'000, 10'000}}) {
    const std::vector<Draw> draws = Sampler(5000, length_of, setting.first, 0).step(1);
    const std::vector<Group> groups = cut_into_groups(draws, setting.second);
    ASSERT_EQ(groups.size(), std::min<size_t>(setting.second, draws.size()));
    std::vector<Draw> by_position(draws.size());
    std::multiset<int64_t> costs;
    for (const Group& group : groups) {
      for (const Draw& draw : group) by_position.at(draw.position) = draw;
      costs.insert(frames_in(group));
    }
    EXPECT_EQ(by_position, draws);
    EXPECT_EQ(std::reduce(costs.begin(), costs.end()), frames_in(draws));
    EXPECT_GT(*costs.begin(), 0);
    EXPECT_LE(*costs.rbegin() - *costs.begin(), kLongestFrames);
  }
  EXPECT_THAT(cut_into_groups({}, 4), IsEmpty());
}

TEST(Groups, DefaultToAboutAMinuteEach) {
  EXPECT_EQ(default_group_count(600, 1), 10);
  EXPECT_EQ(default_group_count(600, 4), 12);
  EXPECT_EQ(default_group_count(30, 2), 2);
  EXPECT_EQ(default_group_count(85, 1), 2);
}

}  // namespace
}  // namespace headroom::data
