#pragma once

#include <cstddef>
#include <cstdint>

#include "base/portable.h"
#include "base/random.h"

// The types that kernels' arguments are built from. A kernel is a struct of pointers and shapes,
// declared in a header with its contract, and run by `launch`. Matrices are row-major. Elements
// have the launch's type, unless a comment says "wide", which means wide() of that type.
namespace headroom::kernels {

// float64 is the reference that the others are checked against; it runs on the CPU only.
enum class DType { kF32, kBf16, kF16, kF64 };

// The type of sums, statistics and weight gradients.
constexpr DType wide(DType type) { return type == DType::kF64 ? type : DType::kF32; }

constexpr bool is_narrow(DType type) { return type != wide(type); }

constexpr int64_t size_of(DType type) { return is_narrow(type) ? 2 : type == DType::kF32 ? 4 : 8; }

// Device memory whose element type is settled at the launch.
struct Pointer {
  void* address = nullptr;

  HEADROOM_PORTABLE explicit operator bool() const { return address != nullptr; }

  template <class T>
  HEADROOM_PORTABLE T* as() const {
    return static_cast<T*>(address);
  }
  template <class T>
  HEADROOM_PORTABLE T* row(int64_t index, int64_t stride) const {
    return as<T>() + index * stride;
  }
  Pointer plus_bytes(int64_t bytes) const { return {as<std::byte>() + bytes}; }
  Pointer plus(int64_t elements, DType type) const { return plus_bytes(elements * size_of(type)); }
};

// What a kernel's `traffic()` returns, for estimates of a step's time: the operands that it reads
// or writes, each counted once for each launch that touches it. Small ones may be left out.
struct Traffic {
  int64_t elements = 0;  // Of the launch's type.
  int64_t wide = 0;      // Elements of the wide type, and 32-bit integers.
  int64_t flops = 0;     // On tensor cores.

  int64_t bytes(DType type) const {
    return elements * size_of(type) + wide * size_of(kernels::wide(type));
  }
};

constexpr int64_t area(int64_t rows, int64_t columns) { return rows * columns; }
inline int one_if(Pointer operand) { return operand ? 1 : 0; }

// Rows of several utterances, end to end.
struct Ragged {
  const int32_t* offsets = nullptr;  // [utterances + 1]: where each begins.
  const int32_t* owners = nullptr;   // [rows]: the utterance of each.
  int utterances = 0;
  int rows = 0;

  struct Place {
    int utterance;
    int position;  // Within the utterance.
    int length;    // Of the utterance.
  };
  HEADROOM_PORTABLE int length(int utterance) const {
    return offsets[utterance + 1] - offsets[utterance];
  }
  HEADROOM_PORTABLE Place place(int row) const {
    const int utterance = owners[row];
    return {utterance, row - offsets[utterance], length(utterance)};
  }
};

// The hand-written kernels cut each utterance into tiles of this many frames. A Ragged of tiles has
// a row for each.
inline constexpr int kTileFrames = 64;

// A dropout mask that depends only on the utterance, the op and the position. The backward pass can
// therefore draw it again, and the batch's layout does not change it.
struct Dropout {
  const RandomKey* utterance_keys = nullptr;
  uint64_t site = 0;
  float rate = 0;

  struct Mask {
    RandomKey key;
    uint32_t threshold;
    float scale;
    HEADROOM_PORTABLE float operator()(int column) const {
      return key.bits(column) >= threshold ? scale : 0.0F;
    }
  };
  HEADROOM_PORTABLE Mask mask_of(RandomKey key) const {
    return {key, static_cast<uint32_t>(rate * 0x1p32F), 1 / (1 - rate)};
  }
  HEADROOM_PORTABLE Mask mask(int utterance, uint64_t position) const {
    return mask_of(utterance_keys[utterance].derive(site).derive(position));
  }
  HEADROOM_PORTABLE Mask mask(const Ragged& rows, int row) const {
    const Ragged::Place place = rows.place(row);
    return mask(place.utterance, place.position);
  }
};

enum class Activation { kIdentity, kRelu, kSilu, kTanh };

}  // namespace headroom::kernels
