#pragma once

#include <memory>

#include "comm/world.h"
#include "device/device.h"

namespace headroom::comm {

// In-place collectives on device memory, which overlap with the device's other work. Each starts
// once the work queued so far is done. All ranks must post the same collectives in the same order.
// Where the data is cut into slices, rank r owns slice r, and `count` must be a multiple of the
// number of ranks.
class Collectives {
 public:
  virtual ~Collectives() = default;

  // Both sum over the ranks, in a wide type. all_reduce leaves the whole sum on every rank, and
  // takes bf16 too. reduce_scatter leaves each rank the sum of its own slice.
  virtual void all_reduce(Pointer data, int64_t count, DType type) = 0;
  virtual void reduce_scatter(Pointer data, int64_t count, DType type) = 0;
  // Gives every rank every slice. This rank's comes from `own`, which is in its place within `data`
  // or else outside it.
  virtual void all_gather(Pointer own, Pointer data, int64_t count, DType type) = 0;

  // Lets pending collectives make progress. It is cheap, and should be called often.
  virtual void poll() = 0;
  // Returns when all collectives posted so far are complete. It does not wait for work that the
  // device was given after the last of them.
  virtual void wait() = 0;
};

// Where this rank's slice lies among `count` elements at `data`.
inline Pointer own_slice(const World& world, Pointer data, int64_t count, DType type) {
  return data.plus(count / world.size() * world.rank(), type);
}

// Collective. Uses NCCL on GPUs, and MPI on CPUs. `share_gpu` says that some ranks use the same
// GPU.
std::unique_ptr<Collectives> open_collectives(const World& world, Device& device, bool share_gpu);

// These move nothing. They serve a world of one, and a rehearsal of one rank's work.
std::unique_ptr<Collectives> no_collectives();

// Collective. Runs a short test of each kind of collective, and counts the wrong elements.
int64_t count_wrong_sums(const World& world, Collectives& collectives, Device& device);

// What to try when ranks cannot reach each other.
inline constexpr std::string_view kNetworkHints =
    "Run with NCCL_DEBUG=INFO for the cause, and try NCCL_P2P_DISABLE=1, NCCL_IB_DISABLE=1 or "
    "NCCL_SOCKET_IFNAME; for MPI, name the network in OMPI_MCA_btl_tcp_if_include. With Slurm, ask "
    "for --gpus-per-node, not --gpus-per-task.";

// The limit on pending MPI operations. Each may hold up to two temporary copies of its data.
inline constexpr int kMaxPendingMpi = 2;

}  // namespace headroom::comm
