#include "tests/simulator/ptx/meter.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace headroom::sim::ptx {
namespace {

constexpr int kSectorBytes = 32, kLineBytes = 128, kBanks = 32, kBankBytes = 4;
constexpr double kMissCycles = 450, kHitCycles = 35;

}  // namespace

void WarpMeter::begin(const Cost& cost) {
  settle();
  running_ = &cost;
}

void WarpMeter::add_access(int lane, Address address, int bytes, bool writes) {
  // A copy's write was counted when it started.
  if (running_->kind == Cost::Kind::kWaitForCopies) return;
  const auto shared = static_cast<Address>(Space::kShared);
  if (address < shared) global_.push_back({lane, address, bytes, writes});
  if (address - shared < kWindowBytes) shared_.push_back({lane, address - shared, bytes, writes});
}

void WarpMeter::finish() {
  settle();
  Meter& total = launch_.total;
  ++total.warps;
  total.cycles += end_;
  total.longest_cycles = std::max(total.longest_cycles, end_);
}

void WarpMeter::settle() {
  if (running_ == nullptr) return;
  const Cost& cost = *std::exchange(running_, nullptr);
  Meter& total = launch_.total;
  total.issue_slots += cost.slots;
  total.special_functions += cost.is_special_function ? 1 : 0;
  total.double_operations += cost.is_double ? 1 : 0;
  total.tensor_flops += cost.tensor_flops;

  double start = block_start_, latency = cost.latency;
  for (const int source : cost.sources) start = std::max(start, ready_[source]);
  if (!global_.empty()) {
    latency = meter_global_accesses() ? kMissCycles : kHitCycles;
    if (cost.kind == Cost::Kind::kLoad) start = std::max(start, last_store_);
    if (cost.kind == Cost::Kind::kStore) last_store_ = std::max(last_store_, start);
    if (cost.kind == Cost::Kind::kAsyncCopy)
      copies_done_ = std::max(copies_done_, std::max(start, end_) + latency);
  }
  if (!shared_.empty()) meter_shared_accesses();
  if (cost.kind == Cost::Kind::kWaitForCopies) start = std::max(start, copies_done_);
  for (const int result : cost.results) ready_[result] = start + latency;
  end_ = std::max(end_ + cost.slots, start);
  if (cost.kind == Cost::Kind::kEndsBasicBlock) block_start_ = end_;
}

bool WarpMeter::meter_global_accesses() {
  bool misses = false;
  std::vector<Address> lines;
  for (const Access& access : global_) {
    const Address sector = access.address / kSectorBytes;
    misses |= launch_.cached_sectors.insert(sector).second;
    uint32_t& touched = launch_.touched[access.writes ? 1 : 0][sector];
    const uint32_t bits = ((1U << access.bytes) - 1) << access.address % kSectorBytes;
    launch_.total.distinct_bytes += std::popcount(bits & ~touched);
    touched |= bits;
    if (std::ranges::count(lines, access.address / kLineBytes) == 0)
      lines.push_back(access.address / kLineBytes);
  }
  launch_.total.cache_lines += std::ssize(lines);
  global_.clear();
  return misses;
}

// CUDA programming guide, "Shared Memory": one pass serves one word of each bank. Lanes that move 8
// or 16 bytes are served a half or a quarter of the warp at a time.
void WarpMeter::meter_shared_accesses() {
  const int lanes_at_once = std::min(kLanes, kBanks * kBankBytes / shared_.front().bytes);
  for (int first = 0; first < kLanes; first += lanes_at_once) {
    std::vector<Address> words;
    std::array<int, kBanks> passes{};
    for (const Access& access : shared_) {
      if (access.lane < first || access.lane >= first + lanes_at_once) continue;
      for (Address word = access.address / kBankBytes;
           word * kBankBytes < access.address + access.bytes; ++word) {
        if (std::ranges::count(words, word) > 0) continue;
        words.push_back(word);
        ++passes[word % kBanks];
      }
    }
    const int most = std::ranges::max(passes);
    launch_.total.shared_wavefronts += most;
    launch_.total.bank_conflicts += std::max(most - 1, 0);
  }
  shared_.clear();
}

}  // namespace headroom::sim::ptx
