#include "tests/simulator/ptx/warp.h"

#include <algorithm>
#include <limits>

#include "tests/simulator/card/violation.h"

namespace headroom::sim::ptx {

Warp::Warp(const Kernel& kernel)
    : kernel_(kernel),
      registers_(kernel.register_bytes / sizeof(Lanes<uint32_t>) + 1),
      local_(kLanes * kernel.local_bytes) {
  predicate(kAlwaysTrue) = kAllLanes;
  for (const auto& [place, bytes, bits] : kernel.constants) {
    if (bytes == 0) {
      predicate(place) = bits != 0 ? kAllLanes : 0;
    } else if (bytes == 8) {
      lanes<uint64_t>(place).fill(bits);
    } else {
      lanes<uint32_t>(place).fill(static_cast<uint32_t>(bits));
    }
  }
}

void Warp::start(Block& block, Mask lanes) {
  block_ = &block;
  alive_ = lanes;
  ready_.assign(1, {0, lanes});
  std::ranges::fill(local_, kPoison);
  if (block.meter != nullptr) meter.emplace(*block.meter, kernel_.register_numbers.size());
  if (!std::exchange(has_copied, false)) return;
  for (auto& copies : pending_copies) copies.clear();
}

bool Warp::run() {
  epoch_ = new_epoch();
  global_ = running_operation().ordering;
  global_.unset = 1;
  global_.block = block_->before_barrier;
  global_.warp = {epoch_, 0};
  // Tiled kernels read shared memory that they have not set, for rows that they never store. So
  // that is no fault, and gives poison.
  shared_ = {0, block_->before_barrier.first, {}, global_.block, global_.warp};

  while (!ready_.empty()) {
    const Path path = ready_.back();
    ready_.pop_back();
    follow(path);
  }
  if (waiting_.empty()) {
    if (meter) meter->finish();
    return false;
  }
  // PTX ISA, "bar": all lanes of a warp must execute the same barrier instruction.
  position_ = waiting_.back().position;
  if (waiting_.size() > 1 || kernel_.code[position_].flow != Flow::kBlockBarrier)
    violation("a warp's lanes wait for each other at different instructions");
  ready_.push_back({position_ + 1, alive_});
  waiting_.clear();
  return true;
}

// Until it has ended, must wait, or has caught up with another path.
void Warp::follow(Path path) {
  const auto next_path = [&] {
    return ready_.empty() ? std::numeric_limits<int64_t>::max() : ready_.back().position;
  };
  const Instruction* const code = kernel_.code.data();
  auto [position, active] = path;
  for (int64_t stop = next_path(); position < stop;) {
    const Instruction& instruction = code[position];
    position_ = position++;
    if (meter) [[unlikely]] {
      if (const std::optional<Cost>& cost = kernel_.costs[position_]) meter->begin(*cost);
    }
    const Mask lanes = active & (predicate(instruction.guard) ^ instruction.guard_flip);
    if (lanes == 0) continue;
    if (instruction.flow == Flow::kNext) [[likely]] {
      instruction.run(*this, instruction, lanes);
      continue;
    }
    if (instruction.flow == Flow::kBranch) {
      if (lanes == active) {
        position = instruction.immediate;
        continue;
      }
      merge(ready_, {instruction.immediate, lanes});
    } else if (instruction.flow == Flow::kExit) {
      alive_ &= ~lanes;
      release_complete_meetings();
    } else if (instruction.flow == Flow::kBlockBarrier || members(instruction, lanes) != lanes) {
      merge(waiting_, {position_, lanes});
      release_complete_meetings();
    } else {
      instruction.flow == Flow::kWarpBarrier ? pass_warp_barrier()
                                             : instruction.run(*this, instruction, lanes);
      continue;
    }
    active &= ~lanes;
    if (active == 0) return;
    stop = next_path();
  }
  merge(ready_, {position, active});
}

void Warp::merge(std::vector<Path>& paths, Path path) {
  const auto place =
      std::ranges::lower_bound(paths, path.position, std::greater{}, &Path::position);
  if (place != paths.end() && place->position == path.position) {
    place->lanes |= path.lanes;
  } else {
    paths.insert(place, path);
  }
}

// PTX ISA, "shfl.sync": a lane must be in its own mask, and those that have ended do not count.
Mask Warp::members(const Instruction& instruction, Mask present) {
  const Lanes<Mask>& masks = lanes<Mask>(instruction.registers.back());
  Mask all = 0, outsiders = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    const Mask own = present & kLaneBits[lane], mask = masks[lane];
    all |= own != 0 ? mask : 0;
    outsiders |= own & ~mask;
  }
  if (outsiders != 0) violation("a lane is not in its own member mask");
  return all & alive_;
}

void Warp::release_complete_meetings() {
  std::erase_if(waiting_, [&](const Path& path) {
    const Instruction& instruction = kernel_.code[path.position];
    if (instruction.flow == Flow::kBlockBarrier || members(instruction, path.lanes) != path.lanes)
      return false;
    merge(ready_, path);
    return true;
  });
}

// A barrier of some lanes counts as one of all, so races with the others can go unseen.
void Warp::pass_warp_barrier() {
  epoch_ = new_epoch();
  shared_.warp = global_.warp = StampRange::between(global_.warp.first, epoch_);
}

}  // namespace headroom::sim::ptx
