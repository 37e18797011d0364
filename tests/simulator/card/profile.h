#pragma once

#include <cstdint>
#include <string>
#include <vector>

// With the setting `sample`, the card is hollow, and can go through a step of any size in seconds.
// Its memory keeps only what the host uploads, the host reads zeros back, and the libraries compute
// nothing. While the profile is on, so many blocks of each launch are interpreted, and metered.
namespace headroom::sim {

// What the interpreted warps of one launch have done, in all.
struct Meter {
  int64_t warps = 0;
  double issue_slots = 0;
  int64_t special_functions = 0, double_operations = 0, tensor_flops = 0;
  int64_t cache_lines = 0;        // Each access counts the lines of global memory that it touches.
  int64_t shared_wavefronts = 0;  // The passes that accesses to shared memory take,
  int64_t bank_conflicts = 0;     // of which so many are due to lanes that meet in a bank.
  int64_t distinct_bytes = 0;     // Of global memory: those read, plus those written.
  double cycles = 0, longest_cycles = 0;  // Of a warp that has a multiprocessor to itself.
};

struct LaunchProfile {
  std::string kernel;
  int64_t blocks, threads, shared_bytes;
  int registers, stack_bytes;  // Of a thread, as ptxas has compiled it.
  Meter meter;
};

struct Profile {
  bool is_on = false;
  std::vector<LaunchProfile> launches;
  int64_t library_calls = 0, copies = 0;
};

inline Profile& profile() {
  static auto* const only = new Profile;
  return *only;
}

}  // namespace headroom::sim
