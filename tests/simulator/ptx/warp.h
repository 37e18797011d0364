#pragma once

#include <bit>
#include <deque>
#include <span>
#include <vector>

#include "tests/simulator/ptx/meter.h"

namespace headroom::sim::ptx {

// As a table, so that a loop which tests each lane's bit vectorises.
inline constexpr auto kLaneBits = [] {
  Lanes<Mask> bits{};
  for (int lane = 0; lane < kLanes; ++lane) bits[lane] = Mask{1} << lane;
  return bits;
}();

template <class Visit>
void for_each_lane(Mask lanes, const Visit& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

// What the warps of the running block have in common.
struct Block {
  std::span<std::byte> parameters;
  std::vector<std::byte> shared;
  History shared_history{static_cast<int64_t>(shared.size())};
  StampRange before_barrier;
  Allocation* last_touched = nullptr;  // It saves most searches.
  LaunchMeter* meter = nullptr;
};

// One cp.async of one lane, which takes effect when that lane waits for it.
struct PendingCopy {
  Address target;
  int bytes;
  std::array<std::byte, 16> data;
  int64_t group;
};

// Lanes that have taken different branches run apart, the one furthest behind first, and join
// again where they meet.
class Warp {
 public:
  explicit Warp(const Kernel& kernel);

  void start(Block& block, Mask lanes);
  // Up to the next barrier of the block; false if all lanes have ended.
  bool run();

  template <class T>
  Lanes<T>& lanes(Register place) {
    return *reinterpret_cast<Lanes<T>*>(bytes_at(place));
  }
  Mask& predicate(Register place) { return *reinterpret_cast<Mask*>(bytes_at(place)); }

  template <class T>
  void write(Register place, const Lanes<T>& values, Mask mask) {
    Lanes<T>& target = lanes<T>(place);
    if (mask == kAllLanes) {
      for (int lane = 0; lane < kLanes; ++lane) target[lane] = values[lane];
    } else {
      for (int lane = 0; lane < kLanes; ++lane) {
        const T fresh = values[lane], old = target[lane];
        target[lane] = (mask & kLaneBits[lane]) != 0 ? fresh : old;
      }
    }
  }
  void write_predicate(Register place, Mask values, Mask mask) {
    predicate(place) = (predicate(place) & ~mask) | (values & mask);
  }

  const Kernel& kernel() const { return kernel_; }
  Block& block() const { return *block_; }
  std::byte* local_memory(int lane) { return local_.data() + lane * kernel_.local_bytes; }

  Stamp epoch() const { return epoch_; }
  const Ordering& global_ordering() const { return global_; }
  const Ordering& shared_ordering() const { return shared_; }

  // The text of the instruction that it has reached.
  std::string_view source() const { return kernel_.sources[position_]; }

  std::array<std::deque<PendingCopy>, kLanes> pending_copies;
  std::array<int64_t, kLanes> committed_groups{};
  bool has_copied = false;
  std::optional<WarpMeter> meter;  // Only on a hollow card.

 private:
  struct Path {
    int64_t position;
    Mask lanes;
  };

  std::byte* bytes_at(Register place) {
    return reinterpret_cast<std::byte*>(registers_.data()) + place;
  }
  void follow(Path path);
  static void merge(std::vector<Path>& paths, Path path);
  Mask members(const Instruction& instruction, Mask present);
  void release_complete_meetings();
  void pass_warp_barrier();

  const Kernel& kernel_;
  std::vector<Lanes<uint32_t>> registers_;
  std::vector<std::byte> local_;
  Block* block_ = nullptr;

  Mask alive_ = 0;
  std::vector<Path> ready_, waiting_;  // The one furthest behind is last.
  int64_t position_ = 0;

  Stamp epoch_ = 0;
  Ordering global_, shared_;
};

}  // namespace headroom::sim::ptx
