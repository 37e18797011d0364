#pragma once

#include "kernels/cuda/start.cuh"

// The tensor cores' instructions of sm_80, with the layouts of the PTX ISA's "Warp Level Matrix
// Multiply-Accumulate Instructions".
namespace headroom::kernels {

// The kernels are never launched on older cards, but a build for several must still compile.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#define HEADROOM_SM80(...) __trap()
#else
#define HEADROOM_SM80(...) __VA_ARGS__
#endif

inline constexpr float kLog2E = 1.44269504F;

// A lane's part of a 16 x 8 matrix of sums: two neighbouring columns in each of two rows.
struct Sums16x8 {
  float of[2][2] = {};

  // Each call takes a fresh_thread_index(), so call these outside a loop over elements.
  __device__ static int row(int half) { return fresh_thread_index() % 32 / 4 + 8 * half; }
  __device__ static int column() { return fresh_thread_index() % 4 * 2; }
};

// A lane's part of a 16 x 16 matrix of 16-bit numbers. Each register has a pair from one quarter:
// the top left, the bottom left, the top right and the bottom right.
struct Fragment {
  uint32_t of[4] = {};

  __device__ Fragment with_quarters_transposed() const { return {{of[0], of[2], of[1], of[3]}}; }
};

__device__ inline float exp2_of(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

template <class T>
__device__ uint32_t pack_pair([[maybe_unused]] const float (&values)[2]) {
  uint32_t pair = 0;
  if constexpr (std::is_same_v<T, Bf16>) {
    HEADROOM_SM80(asm("cvt.rn.bf16x2.f32 %0, %1, %2;"
                      : "=r"(pair)
                      : "f"(values[1]), "f"(values[0])));
  } else {
    HEADROOM_SM80(asm("cvt.rn.f16x2.f32 %0, %1, %2;"
                      : "=r"(pair)
                      : "f"(values[1]), "f"(values[0])));
  }
  return pair;
}

// Rounds two matrices of sums, side by side, into the left operand of the next product.
template <class T>
__device__ Fragment pack(const Sums16x8& left, const Sums16x8& right) {
  return {{pack_pair<T>(left.of[0]), pack_pair<T>(left.of[1]), pack_pair<T>(right.of[0]),
           pack_pair<T>(right.of[1])}};
}

// Before sm_90, bf16 pairs have no addition, so this multiplies by one.
template <class T>
__device__ Fragment add(Fragment a, [[maybe_unused]] const Fragment& b) {
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if constexpr (std::is_same_v<T, Bf16>) {
      HEADROOM_SM80(asm("fma.rn.bf16x2 %0, %0, %1, %2;"
                        : "+r"(a.of[i])
                        : "r"(0x3F803F80U), "r"(b.of[i])));
    } else {
      HEADROOM_SM80(asm("fma.rn.f16x2 %0, %0, %1, %2;"
                        : "+r"(a.of[i])
                        : "r"(0x3C003C00U), "r"(b.of[i])));
    }
  }
  return a;
}

#define HEADROOM_MMA(type)                                                                     \
  HEADROOM_SM80(                                                                               \
      asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "                       \
          "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                    \
          : "+f"(sums.of[0][0]), "+f"(sums.of[0][1]), "+f"(sums.of[1][0]), "+f"(sums.of[1][1]) \
          : "r"(a.of[0]), "r"(a.of[1]), "r"(a.of[2]), "r"(a.of[3]), "r"(top), "r"(bottom)))

// Adds a times a 16 x 8 matrix, which is given as its two quarters.
template <class T>
__device__ void multiply_add([[maybe_unused]] Sums16x8& sums, [[maybe_unused]] const Fragment& a,
                             [[maybe_unused]] uint32_t top, [[maybe_unused]] uint32_t bottom) {
  if constexpr (std::is_same_v<T, Bf16>) {
    HEADROOM_MMA("bf16");
  } else {
    HEADROOM_MMA("f16");
  }
}

#undef HEADROOM_MMA

// Adds a times b to two matrices of sums that lie side by side. `b` must be transposed within its
// quarters, as SharedTile's right operands are.
template <class T>
__device__ void multiply_add(Sums16x8* both, const Fragment& a, const Fragment& b) {
  multiply_add<T>(both[0], a, b.of[0], b.of[1]);
  multiply_add<T>(both[1], a, b.of[2], b.of[3]);
}

// Lanes 8q to 8q + 7 give the addresses of quarter q's rows.
template <bool transposes_quarters>
__device__ Fragment load_fragment([[maybe_unused]] uint32_t address) {
  Fragment f;
  if constexpr (transposes_quarters) {
    HEADROOM_SM80(
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(f.of[0]), "=r"(f.of[1]), "=r"(f.of[2]), "=r"(f.of[3])
                     : "r"(address)
                     : "memory"));
  } else {
    HEADROOM_SM80(asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                               : "=r"(f.of[0]), "=r"(f.of[1]), "=r"(f.of[2]), "=r"(f.of[3])
                               : "r"(address)
                               : "memory"));
  }
  return f;
}

// Starts a copy into shared memory. If the source does not exist, it is not read, and the target
// gets zeros.
template <int bytes>
__device__ void start_copy([[maybe_unused]] uint32_t to, [[maybe_unused]] const void* from,
                           [[maybe_unused]] bool exists) {
  if constexpr (bytes == 16) {
    HEADROOM_SM80(asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                               "r"(exists ? 16 : 0)
                               : "memory"));
  } else {
    HEADROOM_SM80(asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(to), "l"(from),
                               "r"(exists ? 8 : 0)
                               : "memory"));
  }
}

// Waits for the whole block's copies.
__device__ inline void finish_copies() {
  HEADROOM_SM80(asm volatile("cp.async.wait_all;" ::: "memory"));
  __syncthreads();
}

// A row-major matrix of 16-bit numbers in shared memory. Its width is 16, 32 or a multiple of 64.
// Each row's 16-byte pieces are shuffled, so that a column of eight of them lies in all the banks.
template <int width>
struct SharedTile {
  static constexpr int kRowBytes = 2 * width;

  std::byte* memory;

  __device__ static int offset(int row, int column) {
    const int shuffle = width >= 64 ? row & 7 : (row & 7) * width / 64;
    return row * kRowBytes + (2 * column ^ 16 * shuffle);
  }
  __device__ uint32_t address(int row, int column) const { return base() + offset(row, column); }
  template <class T>
  __device__ T* at(int row, int column) const {
    return reinterpret_cast<T*>(memory + offset(row, column));
  }

  // These take the 16 x 16 part whose corner is at multiples of 16.
  __device__ Fragment left_operand(int row, int column) const {
    return load_fragment<false>(lane_address(row, column));
  }
  __device__ Fragment right_operand(int row, int column) const {
    return load_fragment<true>(lane_address(row, column));
  }
  __device__ Fragment transposed_left_operand(int row, int column) const {
    return right_operand(row, column).with_quarters_transposed();
  }
  __device__ Fragment transposed_right_operand(int row, int column) const {
    return left_operand(row, column).with_quarters_transposed();
  }

  // Stores fragments in the 16 rows from `row` on, which must be a multiple of 16.
  class Writer {
   public:
    __device__ Writer(SharedTile tile, int row)
        : rows_(tile.memory + row * kRowBytes),
          own_(offset(Sums16x8::row(0), Sums16x8::column())) {}

    __device__ void store(int column, const Fragment& f) const {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        std::byte* const pair = rows_ + (own_ ^ 2 * (column % 64 + i / 2 * 8));
        *reinterpret_cast<uint32_t*>(pair + i % 2 * 8 * kRowBytes + column / 64 * 128) = f.of[i];
      }
    }

   private:
    std::byte* rows_;
    int own_;
  };
  __device__ Writer writer(int row) const { return {*this, row}; }

 private:
  __device__ uint32_t base() const {
    return static_cast<uint32_t>(__cvta_generic_to_shared(memory));
  }
  // The same as address(), in a form of which the compiler can fold most into a constant.
  __device__ uint32_t lane_address(int row, int column) const {
    return base() + (offset(lane_index() % 16, lane_index() / 16 * 8) ^ 2 * (column % 64)) +
           row * kRowBytes + column / 64 * 128;
  }
};

}  // namespace headroom::kernels
