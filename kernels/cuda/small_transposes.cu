// Transposes many small matrices, each in the shared memory of one thread block. Neighbouring
// threads then both read and write neighbouring addresses, while the plain kernel's reads are a
// whole row apart.
#include "kernels/cuda/start.cuh"

namespace headroom::kernels {
namespace {

constexpr int kThreads = 256;

template <class Bits>
__global__ __launch_bounds__(kThreads) void transpose_in_tile(Transpose k) {
  __shared__ Bits tile[SmallTransposes::kTileElements];
  const int size = k.rows * k.columns, stride = SmallTransposes::tile_stride(k.columns);
  const Bits* from = k.from.row<Bits>(blockIdx.x, size);
  Bits* to = k.to.row<Bits>(blockIdx.x, size);
  for (int i = threadIdx.x; i < size; i += kThreads)
    tile[i / k.columns * stride + i % k.columns] = from[i];
  __syncthreads();
  for (int i = threadIdx.x; i < size; i += kThreads) to[i] = tile[i % k.rows * stride + i / k.rows];
}

}  // namespace

template <>
void launch_on<Target::kCuda>(const Queue& queue, DType type, const SmallTransposes& k) {
  start_kernel(queue, is_narrow(type) ? transpose_in_tile<uint16_t> : transpose_in_tile<uint32_t>,
               {dim3(k.k.matrices), kThreads}, k.k);
}

}  // namespace headroom::kernels
