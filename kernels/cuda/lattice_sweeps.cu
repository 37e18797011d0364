// Alpha and beta, with the last few diagonals in shared memory. Each diagonal depends on those
// before it, so the latency of reading them is what a sweep costs.
#include "kernels/cuda/start.cuh"
#include "kernels/loss/lattice.h"

namespace headroom::kernels {
namespace {

__global__ __launch_bounds__(cuda::kBlockLanes) void lattice_sweeps(SweepsInSharedMemory launch) {
  extern __shared__ double diagonals[];
  const TransducerSweeps& k = launch.k;
  const int utterances = k.transducer.cells.frames.utterances, last = launch.kept_diagonals() - 1;
  const auto place = [&](int t, int u) -> double& {
    return diagonals[((t + u) & last) * k.most_steps + u];
  };
  const Lattice<float> lattice(k.transducer, blockIdx.x % utterances);
  lattice.sweep(LongTeam{}, k, blockIdx.x >= utterances, place,
                [&](int t, int u, double value) { place(t, u) = value; });
}

}  // namespace

template <>
void launch_on<Target::kCuda>(const Queue& queue, DType /*type*/, const SweepsInSharedMemory& k) {
  start_kernel(queue, lattice_sweeps,
               {dim3(k.k.sweeps()), cuda::kBlockLanes, static_cast<int>(k.shared_bytes())}, k);
}

}  // namespace headroom::kernels
