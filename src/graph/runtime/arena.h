#pragma once

#include "device/device.h"

namespace headroom::graph {

// A rank's activation region, and the host memory from which its inputs are copied. It holds
// nothing between executions, so it can be released and reserved again at another size.
class Arena {
 public:
  explicit Arena(Device& device) : device_(device) {}

  Pointer data() const { return memory_.data(); }
  int64_t bytes() const { return stale_ ? 0 : memory_.bytes(); }

  // Makes it at least this large. If that throws OutOfMemory, it is left empty.
  void reserve(int64_t bytes) {
    if (bytes <= this->bytes()) return;
    device_.synchronize();
    memory_ = {};
    staging_ = {};
    stale_ = false;
    memory_ = device_.allocate(bytes);
    device_.zero(memory_.data(), bytes);  // A host hands out pages only when they are touched.
  }

  // Frees the memory at the next `reserve`. Freeing it at once would make a GPU wait for pending
  // collectives, which the other ranks cannot finish until this rank has posted the rest.
  void release_when_idle() { stale_ = true; }

  // Returns the host buffer for the inputs. It waits for the previous upload to finish, but not for
  // the kernels that read the uploaded data.
  Pointer staging(int64_t bytes) {
    device_.finish_uploads();
    if (staging_.bytes() < bytes) {
      staging_ = {};  // Free the old buffer first, so that the two are never both held.
      staging_ = device_.allocate_host(bytes);
    }
    return staging_.data();
  }

  // Returns host memory for Execution::start_saving_outputs. No copy to it may be under way.
  Carver room_for_outputs(int64_t bytes) {
    if (outputs_.bytes() < bytes) outputs_ = device_.allocate_host(2 * bytes);
    return {outputs_.data(), outputs_.bytes()};
  }

 private:
  Device& device_;
  Memory memory_;
  bool stale_ = false;
  Memory staging_, outputs_;
};

}  // namespace headroom::graph
