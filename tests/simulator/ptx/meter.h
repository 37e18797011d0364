#pragma once

#include <unordered_map>
#include <unordered_set>

#include "tests/simulator/card/profile.h"
#include "tests/simulator/ptx/kernel.h"

namespace headroom::sim::ptx {

// What the warps of a launch add to.
struct LaunchMeter {
  Meter total;
  std::unordered_set<Address> cached_sectors;  // Those that the running block has touched.
  std::unordered_map<Address, uint32_t>
      touched[2];  // For reads and writes: a bit for each byte of a sector.
};

// Follows one warp. Within a basic block, its instructions run in any order that their data and the
// stores allow.
class WarpMeter {
 public:
  WarpMeter(LaunchMeter& launch, size_t registers) : launch_(launch), ready_(registers) {}

  // The accesses that follow belong to this instruction.
  void begin(const Cost& cost);
  void add_access(int lane, Address address, int bytes, bool writes);
  void finish();

 private:
  struct Access {
    int lane;
    Address address;
    int bytes;
    bool writes;
  };

  void settle();
  bool meter_global_accesses();  // Whether any misses the cache.
  void meter_shared_accesses();

  LaunchMeter& launch_;
  const Cost* running_ = nullptr;
  std::vector<Access> global_, shared_;
  std::vector<double> ready_;  // The cycle at which each register has its value.
  double block_start_ = 0, end_ = 0, last_store_ = 0, copies_done_ = 0;
};

}  // namespace headroom::sim::ptx
