// The gradients of the joint network's two inputs, in one launch. Both sums work out the slope of
// the ReLU and the dropout for themselves, so the gradient in between is never written.
#include "kernels/loss/joint_sums.h"

#include "kernels/cuda/start.cuh"

namespace headroom::kernels {
namespace {

// Without the second bound, the compiler spills registers so that more blocks can run at once.
template <class Body>
__global__ __launch_bounds__(cuda::kBlockLanes, 3) void joint_sums(int count, Body body) {
  const int row = blockIdx.x * (cuda::kBlockLanes / 32) + warp_index();
  if (row < count) body(Team{}, row);
}

// Launcher::rows, with that kernel.
struct SumsLauncher {
  Queue queue;

  template <class Body>
  void rows(int count, int64_t /*work*/, Body body) const {
    if (!Launcher::may_launch(count)) return;
    joint_sums<<<ceil_div(count, cuda::kBlockLanes / 32), cuda::kBlockLanes, 0,
                 static_cast<cudaStream_t>(queue.stream)>>>(count, body);
  }
};

template <class T>
void sum_with_slopes(const SumsLauncher& launch, const JointHiddenBackward& k) {
  sum_cells<T>(launch, k,
               [joint = k.joint] __device__(TransducerCells::Cell cell, const T* dhidden) {
                 const CellInput<T> input(joint, cell);
                 return zip(input.encoder, input.predictor,
                            dhidden)([mask = input.mask](int c, float a, float b, float d) {
                   return Sums<float, 1>{{a + b > 0 ? d * mask(c) : 0}};
                 });
               });
}

}  // namespace

template <>
void launch_on<Target::kCuda>(const Queue& queue, DType type, const JointSumsInOnePass& k) {
  with_gpu_element(
      type, [&](auto element) { sum_with_slopes<decltype(element)>(SumsLauncher{queue}, k.k); });
}

}  // namespace headroom::kernels
