// The gradients of the joint network's two inputs, in one launch. Both sums work out the slope of
// the ReLU and the dropout for themselves, so the gradient in between is never written.
#include "kernels/loss/joint_sums.h"

#include "kernels/cuda/start.cuh"

namespace headroom::kernels {
namespace {

template <class T>
void sum_with_slopes(const Launcher& launch, const JointHiddenBackward& k) {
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
  with_gpu_element(type,
                   [&](auto element) { sum_with_slopes<decltype(element)>(Launcher{queue}, k.k); });
}

}  // namespace headroom::kernels
