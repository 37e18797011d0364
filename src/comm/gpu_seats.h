#pragma once

#include <string>
#include <vector>

namespace headroom::comm {

// The GPU that a rank would take.
struct GpuSeat {
  std::string host;
  std::string identity;  // Empty without a GPU.
  std::string mask;      // CUDA_VISIBLE_DEVICES.
  int visible = 0;
};

// Counts the ranks on this rank's GPU, itself included. Refuses more than one unless `may_share`.
int count_sharers(const std::vector<GpuSeat>& seats, int rank, bool may_share);

// A warning if the ranks of some host cannot see each other's GPUs; else empty.
std::string hidden_gpus_warning(const std::vector<GpuSeat>& seats);

}  // namespace headroom::comm
