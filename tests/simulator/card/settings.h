#pragma once

#include <cstdint>
#include <string>

namespace headroom::sim {

enum class Failure {
  kNone,
  kError,   // The one call fails.
  kMemory,  // It fails for lack of memory.
  kLost,    // The context, or for NCCL the link, is gone for good.
  kHang,    // The call never returns.
};

// From $HEADROOM_SIM, which docs/simulator.md describes. Versions count as their libraries do.
struct Settings {
  int rank = 0;
  uint64_t seed = 0;

  int cards = 1;
  std::string card_name;
  int capability = 0;  // 90 for sm_90.
  int multiprocessors = 0;
  int64_t memory = 0;
  bool any_code = false;

  int64_t taken = 0;
  int64_t taken_from_call = 0;

  int driver = 0, cublas = 0, cudnn = 0;
  int64_t cudnn_extra = 0;  // Bytes that cuDNN adds to every workspace that it asks for.

  std::string fail;
  Failure fail_with = Failure::kError;
  std::string wrong, skip, slow;
  int64_t sample = 0;  // If positive, the card is hollow: see profile.h.

  std::string links;  // A folder for the memory that the ranks share.

  std::string report;
  bool lists_sites = false;

  bool is_hollow() const { return sample > 0; }

  // Whether the kernel or library function of this name is to compute wrong numbers.
  bool miscomputes(std::string_view name) const {
    return !wrong.empty() && name.find(wrong) != std::string_view::npos;
  }
};

const Settings& settings();

}  // namespace headroom::sim
