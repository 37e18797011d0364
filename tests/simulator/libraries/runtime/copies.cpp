#include <algorithm>
#include <cstring>

#include "base/checksum.h"
#include "tests/simulator/card/memory.h"
#include "tests/simulator/card/profile.h"
#include "tests/simulator/card/settings.h"
#include "tests/simulator/card/streams.h"
#include "tests/simulator/libraries/runtime/context.h"

// Runtime API, "API synchronization behavior": a copy to or from pageable memory only might be done
// with it when the call returns. Here it never is.
using namespace headroom::sim;
using namespace headroom::sim::runtime;

namespace {

// One end of a copy.
struct Rows {
  std::byte* first;
  int64_t pitch, width, count;

  const Allocation* allocation() const { return allocation_at(address_of(first)); }
  bool is_on_device() const { return allocation() != nullptr && allocation()->on_device; }
  int64_t span() const { return (count - 1) * pitch + width; }
  std::byte* row(int64_t index) const { return first + index * pitch; }
};

// Runtime API, cudaMemcpyAsync: a kind that does not match the pointers is undefined behaviour.
void require_kind(cudaMemcpyKind kind, const Rows& to, const Rows& from) {
  const cudaMemcpyKind actual =
      from.is_on_device() ? (to.is_on_device() ? cudaMemcpyDeviceToDevice : cudaMemcpyDeviceToHost)
                          : (to.is_on_device() ? cudaMemcpyHostToDevice : cudaMemcpyHostToHost);
  if (kind != cudaMemcpyDefault && kind != actual)
    violation("the kind of the copy does not match its pointers");
}

// Until the host knows that a copy is done, the card may yet read its source.
std::function<void()> source_watch(const Rows& from) {
  if (from.is_on_device()) return {};
  const auto state = [from] {
    return std::pair(
        headroom::checksum(std::string_view(reinterpret_cast<char*>(from.first), from.span())),
        from.allocation() != nullptr ? from.allocation()->device_writes : 0);
  };
  return [state, before = state(), is_pinned = from.allocation() != nullptr] {
    const auto [contents, device_writes] = state();
    if (contents == before.first || device_writes != before.second) return;
    violation("the host reused {} memory before it knew that a copy from it was done",
              is_pinned ? "pinned" : "pageable");
  };
}

cudaError_t copy_hollow(const Rows& to, const Rows& from) {
  for (int64_t i = 0; i < to.count; ++i) {
    if (!to.is_on_device()) {
      std::memset(to.row(i), 0, to.width);
    } else if (!from.is_on_device()) {
      std::memcpy(to.allocation()->data.get() + (address_of(to.row(i)) - to.allocation()->address),
                  from.row(i), to.width);
    }
  }
  return cudaSuccess;
}

cudaError_t enqueue_copy(const char* function, const Rows& to, const Rows& from,
                         cudaMemcpyKind kind, cudaStream_t stream) {
  if (to.width == 0 || to.count == 0) return cudaSuccess;
  if (to.width > to.pitch || from.width > from.pitch) return cudaErrorInvalidPitchValue;
  require_kind(kind, to, from);
  // Runtime API, cudaMemcpyAsync and cudaMemcpy2DAsync.
  if (to.first < from.first + from.span() && from.first < to.first + to.span())
    violation("the two ends of a copy overlap");
  ++profile().copies;
  if (settings().is_hollow()) return copy_hollow(to, from);
  const bool to_pageable = to.allocation() == nullptr, from_pageable = from.allocation() == nullptr;
  const auto copy = [=] {
    for (int64_t i = 0; i < to.count; ++i) {
      const std::byte* source =
          from_pageable ? from.row(i) : read_memory(from.row(i), to.width).data();
      std::memcpy(to_pageable ? to.row(i) : write_memory(to.row(i), to.width).data(), source,
                  to.width);
    }
    return Progress::kDone;
  };
  enqueue(stream, {function, copy, source_watch(from)});
  return cudaSuccess;
}

Rows rows_at(const void* first, size_t pitch, size_t width, size_t count) {
  return {static_cast<std::byte*>(const_cast<void*>(first)), static_cast<int64_t>(pitch),
          static_cast<int64_t>(width), static_cast<int64_t>(count)};
}

}  // namespace

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return with_context(__func__, [&] {
    return enqueue_copy("cudaMemcpyAsync", rows_at(to, bytes, bytes, 1),
                        rows_at(from, bytes, bytes, 1), kind, stream);
  });
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  return with_context(__func__, [&] {
    return enqueue_copy("cudaMemcpy2DAsync", rows_at(to, to_pitch, width, height),
                        rows_at(from, from_pitch, width, height), kind, stream);
  });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return with_context(__func__, [&] {
    ++profile().copies;
    if (settings().is_hollow()) return cudaSuccess;
    enqueue(stream, {"cudaMemsetAsync", [=] {
                       fill_memory(to, static_cast<int64_t>(bytes), static_cast<std::byte>(value));
                       return Progress::kDone;
                     }});
    return cudaSuccess;
  });
}
