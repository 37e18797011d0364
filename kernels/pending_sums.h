#pragma once

#include <initializer_list>

#include "kernels/launch.h"
#include "kernels/nn/finish_sums.h"

// The gradient of a bias or a scale is a sum over rows. Kernels sum chunks of rows, and a second
// launch adds the chunks up. That launch has almost no work, so on a GPU the chunks wait in a pool,
// and one launch finishes those of a whole block of the model.
namespace headroom::kernels {

struct PendingSums {
  static constexpr int64_t kGpuPoolBytes = 32 << 20;

  Pointer pool;
  int64_t pool_bytes = 0;
  bool may_wait = false;  // Otherwise each kernel's sums are finished at once.
  int64_t used_bytes = 0;
  DType type = DType::kF32;
  FinishSums waiting{};

  void discard() { used_bytes = waiting.count = 0; }
};

// A gradient, and so a part of each row of partial sums.
struct SumTarget {
  Pointer gradient;  // wide. If it is absent, its part of the row is never read.
  int count;
  int taps = 1;  // See PartialSums.
};

// The most chunks that the pool has room for, if each has so many partial sums.
int most_chunks(const Queue& queue, DType type, int64_t count);

// Returns room for a kernel's partial sums: wide [chunks, the targets' counts side by side]. That
// is `spare` if the pool is too small. Call end_sums once the kernel has been launched.
Pointer begin_sums(const Queue& queue, DType type, int chunks,
                   std::initializer_list<SumTarget> targets, Pointer spare = {});
void end_sums(const Queue& queue);

// Adds all the sums that are waiting to their gradients.
void finish_sums(const Queue& queue);

}  // namespace headroom::kernels
