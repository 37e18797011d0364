#pragma once

#include <cstring>

#include "kernels/launch/math.h"

// A function of the column that names the rows it touches, so that a GPU's lane can take several
// neighbouring columns and move them 16 bytes at a time:
//
//   team.for_each(width, zip(x, dy, out(dx))([&](int c, W value, W incoming, T& result) {...}));
//
// A bare pointer is only read. The body gets the column, whatever else its caller passes, and then
// one element of each row. A row that is written overlaps another wholly or not at all.
namespace headroom::kernels {
namespace zipped {

inline constexpr int kAccessBytes = 16;

// load() and store() need `memory` to be aligned to kAccessBytes.
template <int bytes>
HEADROOM_DEVICE void load(void* registers, const void* memory) {
#ifdef __CUDA_ARCH__
  uint4 words[bytes / kAccessBytes];
  HEADROOM_UNROLL
  for (int i = 0; i < bytes / kAccessBytes; ++i) words[i] = static_cast<const uint4*>(memory)[i];
  memory = words;
#endif
  memcpy(registers, memory, bytes);
}

template <int bytes>
HEADROOM_DEVICE void store(void* memory, const void* registers) {
#ifdef __CUDA_ARCH__
  uint4 words[bytes / kAccessBytes];
  memcpy(words, registers, bytes);
  HEADROOM_UNROLL
  for (int i = 0; i < bytes / kAccessBytes; ++i) static_cast<uint4*>(memory)[i] = words[i];
#else
  memcpy(memory, registers, bytes);
#endif
}

template <class T, int n>
struct Pack {
  alignas(kAccessBytes) T of[n];
  HEADROOM_DEVICE T& operator[](int i) { return of[i]; }
};

enum class Access { kRead, kReadIfThere, kWrite, kUpdate };

template <class T, Access access>
struct Row {
  static constexpr int kPack = kAccessBytes / sizeof(T);
  T* elements;

  HEADROOM_DEVICE decltype(auto) operator[](int c) const {
    if constexpr (access == Access::kReadIfThere) {
      return elements != nullptr ? Wide<T>{elements[c]} : Wide<T>{0};
    } else {
      return (elements[c]);
    }
  }
  HEADROOM_DEVICE uintptr_t address(int c) const {
    return reinterpret_cast<uintptr_t>(elements) + c * sizeof(T);
  }
  template <int n>
  HEADROOM_DEVICE auto open(int first) const {
    Pack<std::remove_const_t<T>, n> pack{};
    if (access == Access::kReadIfThere ? elements != nullptr : access != Access::kWrite)
      load<sizeof(T) * n>(pack.of, elements + first);
    return pack;
  }
  template <class Opened>
  HEADROOM_DEVICE void close(int first, const Opened& pack) const {
    if constexpr (access == Access::kWrite || access == Access::kUpdate)
      store<sizeof pack.of>(elements + first, pack.of);
  }
};

template <class T>
HEADROOM_DEVICE auto as_row(T* elements) {
  return Row<const T, Access::kRead>{elements};
}
template <class Kind>
HEADROOM_DEVICE Kind as_row(Kind row) {
  return row;
}

// `with_rows(use)` calls `use` with all the rows. It stands in for std::tuple, which device code
// lacks.
template <int pack, class Body, class WithRows>
struct Zip {
  Body body;
  WithRows with_rows;

  template <class... Extra>
  HEADROOM_DEVICE auto operator()(int c, const Extra&... extra) const {
    return with_rows([&](const auto&... rows) { return body(c, extra..., rows[c]...); });
  }

  HEADROOM_DEVICE bool is_aligned(int first) const {
    const auto merge = [&](const auto&... rows) { return (rows.address(first) | ...); };
    return with_rows(merge) % kAccessBytes == 0;
  }

  template <int n, class Use>
  HEADROOM_DEVICE void visit_aligned(int first, const Use& use) const {
    with_rows([&](const auto&... rows) { visit_opened<n>(first, use, hold<n>(rows, first)...); });
  }

 private:
  template <class Kind, class Values>
  struct Held {
    const Kind& row;
    Values values;
    // nvcc 12 cannot find operator[] from inside a generic lambda's pack expansion.
    HEADROOM_DEVICE decltype(auto) at(int i) { return values[i]; }
  };
  template <int n, class Kind>
  HEADROOM_DEVICE static auto hold(const Kind& row, int first) {
    return Held<Kind, decltype(row.template open<n>(first))>{row, row.template open<n>(first)};
  }

  template <int n, class Use, class... All>
  HEADROOM_DEVICE void visit_opened(int first, const Use& use, All... held) const {
    HEADROOM_UNROLL
    for (int i = 0; i < n; ++i)
      use(i, [&](const auto&... extra) { return body(first + i, extra..., held.at(i)...); });
    (held.row.close(first, held.values), ...);
  }
};

template <int first, int... others>
struct Largest {
  static constexpr int kValue = first;
};
template <int first, int second, int... others>
struct Largest<first, second, others...> : Largest<(first > second ? first : second), others...> {};

template <class Function>
struct PackOf : Largest<1> {};
template <int pack, class Body, class WithRows>
struct PackOf<Zip<pack, Body, WithRows>> : Largest<pack> {};

template <int pack, class WithRows>
struct Rows {
  WithRows with_rows;

  template <class Body>
  HEADROOM_DEVICE Zip<pack, Body, WithRows> operator()(const Body& body) const {
    return {body, with_rows};
  }
};

template <class... Kinds>
HEADROOM_DEVICE auto bundle(Kinds... rows) {
  const auto with_rows = [rows...](const auto& use) { return use(rows...); };
  return Rows<Largest<Kinds::kPack...>::kValue, decltype(with_rows)>{with_rows};
}

// The number of columns that a lane takes at once: the largest pack size of these functions.
template <class... Functions>
using CommonPack = Largest<PackOf<Functions>::kValue...>;

// Calls use(i, call) for each column first + i that lies before `end`, for i in [0, n).
// call(extra...) evaluates function(first + i, extra...).
template <int n, class Function, class Use>
HEADROOM_DEVICE void visit_pack(const Function& function, int first, int end, const Use& use) {
  if constexpr (PackOf<Function>::kValue > 1) {
    if (first + n <= end && function.is_aligned(first))
      return function.template visit_aligned<n>(first, use);
  }
  HEADROOM_UNROLL
  for (int i = 0; i < n; ++i) {
    if (first + i < end)
      use(i, [&](const auto&... extra) { return function(first + i, extra...); });
  }
}

}  // namespace zipped

template <class... Kinds>
HEADROOM_DEVICE auto zip(Kinds... rows) {
  return zipped::bundle(zipped::as_row(rows)...);
}

// Marks a row as write-only: the body must assign every element, and read none.
template <class T>
HEADROOM_DEVICE auto out(T* row) {
  return zipped::Row<T, zipped::Access::kWrite>{row};
}

template <class T>
HEADROOM_DEVICE auto in_out(T* row) {
  return zipped::Row<T, zipped::Access::kUpdate>{row};
}

// A row of a matrix that may be absent, and then counts as zeros.
template <class T>
HEADROOM_DEVICE auto or_zeros(Pointer matrix, int64_t row = 0, int64_t stride = 0) {
  return zipped::Row<const T, zipped::Access::kReadIfThere>{matrix ? matrix.row<T>(row, stride)
                                                                   : nullptr};
}

// Several rows that are read together. The body gets their elements as Sums.
template <class T, int count>
struct Several {
  static constexpr int kPack = zipped::kAccessBytes / sizeof(T);
  const T* rows[count];

  template <class Rows>
  HEADROOM_DEVICE static auto column(Rows& rows, int c) {
    Sums<Wide<T>, count> values;
    HEADROOM_UNROLL
    for (int row = 0; row < count; ++row) values.of[row] = rows[row][c];
    return values;
  }
  template <int n>
  struct Packs {
    zipped::Pack<T, n> packs[count];
    HEADROOM_DEVICE auto operator[](int i) { return column(packs, i); }
  };

  HEADROOM_DEVICE auto operator[](int c) const { return column(rows, c); }
  HEADROOM_DEVICE uintptr_t address(int c) const {
    uintptr_t bits = 0;
    HEADROOM_UNROLL
    for (int row = 0; row < count; ++row) bits |= reinterpret_cast<uintptr_t>(rows[row] + c);
    return bits;
  }
  template <int n>
  HEADROOM_DEVICE Packs<n> open(int first) const {
    Packs<n> opened;
    HEADROOM_UNROLL
    for (int row = 0; row < count; ++row)
      zipped::load<sizeof(T) * n>(opened.packs[row].of, rows[row] + first);
    return opened;
  }
  template <class Opened>
  HEADROOM_DEVICE void close(int /*first*/, const Opened& /*packs*/) const {}
};

}  // namespace headroom::kernels
