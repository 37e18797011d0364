#include "kernels/pending_sums.h"

#include <algorithm>

namespace headroom::kernels {

int most_chunks(const Queue& queue, DType type, int64_t count) {
  const int64_t chunks = queue.sums->pool_bytes / (count * size_of(wide(type)));
  if (chunks == 0) throw std::length_error("a tensor is too wide for the kernels' scratch");
  return static_cast<int>(chunks);
}

Pointer begin_sums(const Queue& queue, DType type, int chunks,
                   std::initializer_list<SumTarget> targets, Pointer spare) {
  constexpr int64_t kAlignment = 256;
  PendingSums& pending = *queue.sums;
  FinishSums& waiting = pending.waiting;
  int stride = 0;
  bool is_waiting = false;  // One launch must not add to the same gradient twice.
  for (const SumTarget& target : targets) {
    stride += target.count;
    is_waiting |= std::any_of(
        waiting.sums, waiting.sums + waiting.count,
        [&](const PartialSums& each) { return each.gradient.address == target.gradient.address; });
  }
  const int64_t bytes = round_up(area(chunks, stride) * size_of(wide(type)), kAlignment);
  if (is_waiting || pending.used_bytes + bytes > pending.pool_bytes ||
      waiting.count + std::ssize(targets) > FinishSums::kMost)
    finish_sums(queue);

  const Pointer room =
      bytes <= pending.pool_bytes ? pending.pool.plus_bytes(pending.used_bytes) : spare;
  pending.used_bytes += bytes;
  pending.type = wide(type);
  Pointer partials = room;
  for (const auto& [gradient, count, taps] : targets) {
    if (gradient) waiting.sums[waiting.count++] = {partials, gradient, chunks, stride, count, taps};
    partials = partials.plus(count, pending.type);
  }
  return room;
}

void end_sums(const Queue& queue) {
  const PendingSums& pending = *queue.sums;
  const bool is_in_spare = pending.used_bytes > pending.pool_bytes;
  if (!pending.may_wait || is_in_spare) finish_sums(queue);
}

void finish_sums(const Queue& queue) {
  PendingSums& pending = *queue.sums;
  if (pending.waiting.count > 0) launch(queue, pending.type, pending.waiting);
  pending.discard();
}

}  // namespace headroom::kernels
