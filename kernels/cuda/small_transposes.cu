// Transposes many small matrices, each in the shared memory of one thread block. Neighbouring
// threads then both read and write neighbouring addresses, while the plain kernel's reads are a
// whole row apart.
#include <cuda_runtime.h>

#include "kernels/nn/copy.h"
#include "kernels/overrides.h"

namespace headroom::kernels {
namespace {

constexpr int kThreads = 256;
constexpr int kTileElements = 4352;  // Enough for 16 mel bins of 256 channels.
// With less than this, most of a block or most of the card would be idle.
constexpr int kFewestElements = 64, kFewestMatrices = 32;

// With an odd distance between the rows, a column lies in different banks of shared memory.
HEADROOM_PORTABLE int tile_stride(int columns) { return columns | 1; }

template <class Bits>
__global__ __launch_bounds__(kThreads) void transpose_in_tile(Transpose k) {
  __shared__ Bits tile[kTileElements];
  const int size = k.rows * k.columns, stride = tile_stride(k.columns);
  const Bits* from = k.from.row<Bits>(blockIdx.x, size);
  Bits* to = k.to.row<Bits>(blockIdx.x, size);
  for (int i = threadIdx.x; i < size; i += kThreads)
    tile[i / k.columns * stride + i % k.columns] = from[i];
  __syncthreads();
  for (int i = threadIdx.x; i < size; i += kThreads) to[i] = tile[i % k.rows * stride + i / k.rows];
}

bool accepts(int /*capability*/, DType type, const Transpose& k) {
  return !k.accumulate && type != DType::kF64 && k.matrices >= kFewestMatrices &&
         int64_t{k.rows} * k.columns >= kFewestElements &&
         int64_t{k.rows} * tile_stride(k.columns) <= kTileElements;
}

int64_t workspace_bytes(DType /*type*/, const Transpose& /*k*/) { return 0; }

void launch_transposes(const Queue& queue, DType type, const Transpose& k) {
  const auto stream = static_cast<cudaStream_t>(queue.stream);
  if (is_narrow(type)) {
    transpose_in_tile<uint16_t><<<k.matrices, kThreads, 0, stream>>>(k);
  } else {
    transpose_in_tile<uint32_t><<<k.matrices, kThreads, 0, stream>>>(k);
  }
}

}  // namespace

template <>
const std::vector<Override<Transpose>>& overrides_of<Transpose>() {
  static const std::vector<Override<Transpose>> all = {
      {accepts, workspace_bytes, launch_transposes}};
  return all;
}

}  // namespace headroom::kernels
