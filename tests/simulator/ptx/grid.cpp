#include "tests/simulator/ptx/grid.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "base/portable.h"
#include "base/random.h"
#include "tests/simulator/card/settings.h"
#include "tests/simulator/card/violation.h"

namespace headroom::sim::ptx {
namespace {

// The numbers below `count`, from a random one on, upwards or downwards. A full shuffle would find
// no more races than History does anyway, and would cost the host's caches dearly.
template <class Visit>
void in_seeded_order(int64_t count, const Visit& visit) {
  static std::minstd_rand random(settings().seed + 1);
  const bool downwards = random() % 2 == 0;
  int64_t index = static_cast<int64_t>(random()) % count;
  for (int64_t done = 0; done < count; ++done) {
    visit(downwards ? count - 1 - index : index);
    if (++index == count) index = 0;
  }
}

uint32_t coordinate(int64_t index, const Extent& extent, int axis) {
  for (int lower = 0; lower < axis; ++lower) index /= extent[lower];
  return index % extent[axis];
}

void set_special(Lanes<uint32_t>& values, const Kernel::SpecialRegister& special,
                 const Launch& launch, int64_t block, int first_thread) {
  switch (special.kind) {
    case Special::kLane: return std::iota(values.begin(), values.end(), 0);
    case Special::kBlock: return values.fill(coordinate(block, launch.grid, special.axis));
    case Special::kBlockSize: return values.fill(launch.block[special.axis]);
    case Special::kGridSize: return values.fill(launch.grid[special.axis]);
    case Special::kThread:
      if (special.axis == 0 && launch.block[0] % kLanes == 0)
        return std::iota(values.begin(), values.end(), first_thread % launch.block[0]);
      for (int lane = 0; lane < kLanes; ++lane)
        values[lane] = coordinate(first_thread + lane, launch.block, special.axis);
  }
}

bool run_to_barrier(Warp& warp, int64_t block) {
  const Whereabouts whereabouts([&] { return fmt::format("block {}: {}", block, warp.source()); });
  return warp.run();
}

}  // namespace

void GridRunner::run(Launch& launch) {
  Block block{launch.parameters,
              std::vector<std::byte>(kernel_.shared_bytes + launch.shared_bytes)};
  in_seeded_order(volume(launch.grid), [&](int64_t index) { run_block(launch, block, index); });
}

Meter GridRunner::sample(Launch& launch, int64_t blocks) {
  constexpr double kUneven = 1.25;
  constexpr int kGrowth = 50;
  const int64_t all = volume(launch.grid);
  std::vector<double> slots;  // Of each block.
  const auto take = [&](int64_t count) {
    LaunchMeter meter;
    Block block{launch.parameters,
                std::vector<std::byte>(kernel_.shared_bytes + launch.shared_bytes)};
    block.meter = &meter;
    for (int64_t i = 0; i < count; ++i) {
      // A place within each stretch of the grid, so that the sample does not fall in step with a
      // pattern.
      const int64_t first = i * all / count, size = (i + 1) * all / count - first;
      const double before = meter.total.issue_slots;
      meter.cached_sectors.clear();
      run_block(launch, block, first + RandomKey{}.below(size, i));
      slots.push_back(meter.total.issue_slots - before);
    }
    return meter.total;
  };
  const Meter few = take(std::min(blocks, all));
  // Attention's blocks differ so much that a dozen of them can be off by a sixth.
  const auto [least, most] = std::ranges::minmax(slots);
  return blocks < all && most > kUneven * least ? take(std::min(kGrowth * blocks, all)) : few;
}

std::unique_ptr<Warp> GridRunner::start_warp(const Launch& launch, Block& block,
                                             int64_t block_index, int warp_index) {
  if (idle_.empty()) idle_.push_back(std::make_unique<Warp>(kernel_));
  std::unique_ptr<Warp> warp = std::move(idle_.back());
  idle_.pop_back();
  const int first_thread = warp_index * kLanes;
  for (const Kernel::SpecialRegister& special : kernel_.specials)
    set_special(warp->lanes<uint32_t>(special.place), special, launch, block_index, first_thread);
  const int64_t threads = std::min<int64_t>(volume(launch.block) - first_thread, kLanes);
  warp->start(block, kAllLanes >> (kLanes - threads));
  return warp;
}

void GridRunner::run_block(const Launch& launch, Block& block, int64_t index) {
  const Stamp first = next_stamp();
  block.before_barrier = {first, 0};
  std::ranges::fill(block.shared, kPoison);
  std::vector<std::unique_ptr<Warp>> at_barrier;
  const auto run = [&](std::unique_ptr<Warp> warp) {
    (run_to_barrier(*warp, index) ? at_barrier : idle_).push_back(std::move(warp));
  };
  in_seeded_order(ceil_div<int64_t>(volume(launch.block), kLanes), [&](int64_t warp) {
    run(start_warp(launch, block, index, static_cast<int>(warp)));
  });
  while (!at_barrier.empty()) {
    block.before_barrier = StampRange::between(first, next_stamp());
    auto released = std::exchange(at_barrier, {});
    in_seeded_order(std::ssize(released), [&](int64_t warp) { run(std::move(released[warp])); });
  }
}

}  // namespace headroom::sim::ptx
