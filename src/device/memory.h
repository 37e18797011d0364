#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "base/error.h"
#include "device/matmul.h"

namespace headroom {

// An allocation by headroom or by a library failed. The process can carry on.
class OutOfMemory : public Error {
 public:
  OutOfMemory(const std::string& message, int64_t bytes)
      : Error(ExitStatus::kFailed, message), bytes_(bytes) {}
  int64_t bytes() const { return bytes_; }  // 0 where a library does not say.
  // Whether memory is surely the cause. If not, recovery must not skip any audio for this error.
  virtual bool is_certain() const { return true; }

 protected:
  OutOfMemory(ExitStatus status, const std::string& message) : Error(status, message), bytes_(0) {}

 private:
  int64_t bytes_;
};

// A library failed without saying why while the GPU was nearly full, as happens when there is no
// room to load a kernel. The work is worth retrying with more free memory; if that fails too, the
// error is a fault.
class PerhapsOutOfMemory final : public OutOfMemory {
 public:
  explicit PerhapsOutOfMemory(const std::string& message)
      : OutOfMemory(ExitStatus::kFault, message) {}
  bool is_certain() const override { return false; }
};

// Owns an allocation. Its contents start undefined.
class Memory {
 public:
  Memory() = default;
  Memory(void* address, int64_t bytes, std::function<void(void*)> release)
      : block_(address, std::move(release)), bytes_(bytes) {}

  Pointer data() const { return {block_.get()}; }
  int64_t bytes() const { return block_ ? bytes_ : 0; }

 private:
  std::unique_ptr<void, std::function<void(void*)>> block_;
  int64_t bytes_ = 0;
};

// Cuts a block into aligned pieces. Without a block it only measures, so the code that lays a
// workspace out is also the code that sizes it.
class Carver {
 public:
  static constexpr int64_t kAlignment = 256;

  Carver() = default;
  Carver(Pointer block, int64_t capacity) : block_(block), capacity_(capacity) {}

  Pointer take_bytes(int64_t bytes) {
    const int64_t offset = std::exchange(used_, used_ + round_up(bytes, kAlignment));
    if (!block_) return {};
    if (used_ > capacity_) throw std::logic_error("a workspace is larger than it was planned");
    return block_.plus_bytes(offset);
  }
  Pointer take(int64_t elements, DType type) { return take_bytes(elements * size_of(type)); }
  template <class Item>
  Item* take_array(int64_t count) {
    return take_bytes(count * int64_t{sizeof(Item)}).as<Item>();
  }
  Matrix take_matrix(int64_t rows, int64_t columns, DType type) {
    return {take(rows * columns, type), type, rows, columns};
  }
  int64_t used() const { return used_; }

 private:
  Pointer block_;
  int64_t capacity_ = 0;
  int64_t used_ = 0;
};

}  // namespace headroom
