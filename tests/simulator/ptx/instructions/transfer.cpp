#include "tests/simulator/ptx/instructions/transfer.h"

#include <algorithm>
#include <cstring>

#include "tests/simulator/card/violation.h"

namespace headroom::sim::ptx {
namespace {

// The memory in which an access lies.
struct Region {
  Address address;
  std::byte* data;
  int64_t bytes;
  int64_t lane_stride = 0;     // Where each lane has its own.
  History* history = nullptr;  // Where lanes can race.
  Ordering ordering;
};

template <bool writes>
[[gnu::always_inline]] inline Region region_at(Warp& warp, Address address, int bytes) {
  Block& block = warp.block();
  if (address < static_cast<Address>(Space::kShared)) {
    if (block.last_touched == nullptr || !block.last_touched->holds(address, bytes))
      block.last_touched = &allocation_holding(address, bytes);
    Allocation& found = *block.last_touched;
    if (writes) ++found.device_writes;
    Region region{found.address,  found.data.get(),      found.bytes, 0,
                  &found.history, warp.global_ordering()};
    if (warp.meter) region.history = nullptr;
    if (!found.on_device) region.ordering.unset = 0;  // The host's writes leave no stamps.
    return region;
  }
  const Address window = address - address % kWindowBytes;
  const Kernel& kernel = warp.kernel();
  if (window == static_cast<Address>(Space::kShared)) {
    return {window, block.shared.data(),   std::ssize(block.shared),
            0,      &block.shared_history, warp.shared_ordering()};
  }
  if (window == static_cast<Address>(Space::kLocal))
    return {window, warp.local_memory(0), kernel.local_bytes, kernel.local_bytes};
  if (window == static_cast<Address>(Space::kParameters) && !writes)
    return {window, block.parameters.data(), std::ssize(block.parameters)};
  if (window == static_cast<Address>(Space::kConstants) && !writes) {
    return {window, const_cast<std::byte*>(kernel.constant_memory.data()),
            std::ssize(kernel.constant_memory)};
  }
  violation("out of bounds: {:#x} is no memory that it may {}", address, writes ? "write" : "read");
}

template <bool writes, int cells_per_lane>
[[gnu::always_inline]] inline void move_bytes(const Region& region, int64_t offset, int64_t count,
                                              Stamp stamp, std::byte* buffer) {
  const int64_t cell = offset / kCellBytes, cells = (count + 1) / kCellBytes;
  if constexpr (writes) {
    region.history->write<cells_per_lane>(region.ordering, cell, cells, stamp);
    std::memcpy(region.data + offset, buffer, count);
  } else {
    region.history->read<cells_per_lane>(region.ordering, cell, cells, stamp);
    std::memcpy(buffer, region.data + offset, count);
  }
}

void meter_accesses(Warp& warp, const Lanes<Address>& bases, int64_t displacement, Mask mask,
                    int bytes, bool writes) {
  for_each_lane(mask, [&](int lane) {
    warp.meter->add_access(lane, bases[lane] + displacement, bytes, writes);
  });
}

// Nearly all accesses are to one address, or to neighbouring ones, and those are done at one go.
template <int bytes, bool writes>
void transfer(Warp& warp, const Lanes<Address>& bases, int64_t displacement, Mask mask,
              std::byte* buffer, bool may_fill_buffer = true) {
  const int first_lane = std::countr_zero(mask);
  const Address first = bases[first_lane];
  Address spread = 0, gaps = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    const Address counts = (mask & kLaneBits[lane]) != 0 ? ~Address{0} : 0;
    const Address distance = bases[lane] - first;
    spread |= distance & counts;
    gaps |= (distance - static_cast<Address>((lane - first_lane) * bytes)) & counts;
  }
  // PTX ISA, "Addresses as Operands".
  if (((first + displacement) | spread) % bytes != 0)
    violation("a misaligned address: it is no multiple of {}", bytes);

  const Region region = region_at<writes>(warp, first + displacement, bytes);
  const Address start = region.address - displacement;
  const auto is_inside = [&](Address base) {
    return region.bytes >= bytes && base - start <= static_cast<Address>(region.bytes - bytes);
  };
  if (!is_inside(first)) {
    violation("out of bounds: it touches {} bytes at offset {} of {}", bytes, first - start,
              region.bytes);
  }
  const auto offset = static_cast<int64_t>(first - start);
  const int count = std::popcount(mask);

  if (!writes && may_fill_buffer && spread == 0 && region.lane_stride == 0) {
    std::array<std::byte, bytes> value{};
    if (region.history == nullptr) {
      std::memcpy(value.data(), region.data + offset, bytes);
    } else {
      const Stamp stamp = warp.epoch() + (count > 1 ? kSeveralLanes : first_lane);
      move_bytes<false, History::kOneLane>(region, offset, bytes, stamp, value.data());
    }
    for (int lane = 0; lane < kLanes; ++lane) std::memcpy(buffer + lane * bytes, &value, bytes);
    return;
  }
  if (bytes >= kCellBytes && gaps == 0 && region.history != nullptr &&
      std::countr_one(mask >> first_lane) == count && is_inside(first + (count - 1) * bytes)) {
    constexpr int kCells = bytes / kCellBytes;
    if (mask == kAllLanes)
      return move_bytes<writes, kCells>(region, offset, kLanes * bytes, warp.epoch(), buffer);
    return move_bytes<writes, kCells>(region, offset, count * bytes, warp.epoch() + first_lane,
                                      buffer + first_lane * bytes);
  }
  const Stamp epoch = warp.epoch();
  for_each_lane(mask, [&](int lane) {
    // It is out of bounds, or in another allocation.
    if (!is_inside(bases[lane])) [[unlikely]]
      return transfer<bytes, writes>(warp, bases, displacement, kLaneBits[lane], buffer, false);
    const auto own_offset = static_cast<int64_t>(bases[lane] - start);
    std::byte* const own = buffer + lane * bytes;
    if (region.history != nullptr)
      return move_bytes<writes, History::kOneLane>(region, own_offset, bytes, epoch + lane, own);
    if (writes && region.lane_stride == 0) return;  // A hollow card keeps no result.
    std::byte* const data = region.data + lane * region.lane_stride + own_offset;
    std::memcpy(writes ? data : own, writes ? own : data, bytes);
  });
}

}  // namespace

Space take_space(Builder& b) {
  if (b.take("shared") || b.take("shared::cta")) return Space::kShared;
  if (b.take("local")) return Space::kLocal;
  if (b.take("param")) return Space::kParameters;
  if (b.take("const")) return Space::kConstants;
  b.take("global");
  return Space::kGlobal;
}

void take_cache_hints(Builder& b) {
  for (const char* hint : {"nc", "ca", "cg", "cs", "lu", "L2::64B", "L2::128B", "L2::256B"})
    b.take(hint);
}

template <int bytes>
void read_lanes(Warp& warp, const Lanes<Address>& bases, int64_t displacement, Mask mask,
                std::byte* buffer) {
  if (warp.meter) meter_accesses(warp, bases, displacement, mask, bytes, false);
  transfer<bytes, false>(warp, bases, displacement, mask, buffer);
}

template <int bytes>
void write_lanes(Warp& warp, const Lanes<Address>& bases, int64_t displacement, Mask mask,
                 std::byte* buffer) {
  if (warp.meter) meter_accesses(warp, bases, displacement, mask, bytes, true);
  transfer<bytes, true>(warp, bases, displacement, mask, buffer);
}

#define INSTANTIATE_FOR(bytes)                                                              \
  template void read_lanes<bytes>(Warp&, const Lanes<Address>&, int64_t, Mask, std::byte*); \
  template void write_lanes<bytes>(Warp&, const Lanes<Address>&, int64_t, Mask, std::byte*)
INSTANTIATE_FOR(1);
INSTANTIATE_FOR(2);
INSTANTIATE_FOR(4);
INSTANTIATE_FOR(8);
INSTANTIATE_FOR(16);

}  // namespace headroom::sim::ptx
