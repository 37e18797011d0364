#include "kernels/search/decoder_step.h"

#include "kernels/launch/target.h"

namespace headroom::kernels {
namespace {

template <class T>
void compute(const Launcher& launch, const EmbedSlots& k) {
  using W = Wide<T>;
  const DecoderSlots slots = k.slots;
  launch.rows(slots.count, k.width, [=] HEADROOM_DEVICE(const Team& team, int slot) {
    const int token = slots.tokens[slots.row_of(slot, slots.position)];
    const auto rows =
        zip(k.embeddings.row<T>(token, k.width), k.positions.row<T>(slots.position, k.width),
            out(k.x.row<T>(slot, k.width)));
    team.for_each(k.width,
                  rows([](int, W of_token, W of_place, T& x) { x = of_token + of_place; }));
  });
}

// Separate partial sums let a CPU vectorise the loop, and a GPU overlap its loads.
template <class T>
HEADROOM_DEVICE Wide<T> dot(const T* a, const T* b, int count) {
  using W = Wide<T>;
  constexpr int kSums = 8;
  W sums[kSums] = {};
  int next = 0;
  for (; next + kSums <= count; next += kSums) {
    HEADROOM_UNROLL
    for (int i = 0; i < kSums; ++i) sums[i] += W{a[next + i]} * W{b[next + i]};
  }
  W total = 0;
  for (; next < count; ++next) total += W{a[next]} * W{b[next]};
  HEADROOM_UNROLL
  for (const W sum : sums) total += sum;
  return total;
}

template <class T>
void compute(const Launcher& launch, const AttendOnce& k) {
  using W = Wide<T>;
  using Sum = Sums<W, 1>;
  const DecoderSlots slots = k.slots;
  const int width = k.heads * k.head_width;
  const auto scale = static_cast<W>(1 / std::sqrt(k.head_width));
  const bool is_cross = k.frames.offsets != nullptr;
  const int64_t work = int64_t{is_cross ? k.stride : slots.position + 1} * k.head_width;
  launch.rows(slots.count * k.heads, work, [=] HEADROOM_DEVICE(const Team& team, int task) {
    const int slot = task / k.heads, utterance = slot / slots.beam;
    const int first_column = task % k.heads * k.head_width;
    const auto head_of = [&](Pointer matrix, int key) {
      const int64_t row = is_cross ? k.frames.offsets[utterance] + key : slots.row_of(slot, key);
      return matrix.row<T>(row, width) + first_column;
    };
    int keys = is_cross ? k.frames.length(utterance) : slots.position + 1;
    if (slots.scores[slot] == kImpossible) keys = 0;

    const T* q = k.q.row<T>(slot, width) + first_column;
    W* weights = k.weights.row<W>(task, k.stride);
    const W top = team.max(
        keys, [&](int j) { return weights[j] = scale * dot(q, head_of(k.keys, j), k.head_width); });
    const W total = team.sum(keys, [&](int j) { return weights[j] = exp_of(weights[j] - top); });
    team.for_each(keys, [&](int j) { weights[j] /= total; });
    team.sync();

    T* y = k.y.row<T>(slot, width) + first_column;
    team.sum_columns(
        {0, k.head_width}, {0, keys},
        [&](int j) {
          return zip(head_of(k.values, j))(
              [weight = weights[j]](int, W value) { return Sum{{weight * value}}; });
        },
        [&](int c, const Sum& sum) { y[c] = sum.of[0]; });
  });
}

template <class T>
void compute(const Launcher& launch, const SumAttention& k) {
  const DecoderSlots slots = k.slots;
  launch.elements(int64_t{slots.count} * k.stride, [=] HEADROOM_DEVICE(int64_t i) {
    const int slot = static_cast<int>(i / k.stride), frame = static_cast<int>(i % k.stride);
    if (slots.scores[slot] == kImpossible || frame >= k.frames.length(slot / slots.beam)) return;
    T& sum = k.sums.row<T>(slots.row_of(slot, slots.position), k.stride)[frame];
    T total = k.accumulate ? sum : 0;
    for (int head = 0; head < k.heads; ++head) {
      if ((k.chosen_heads >> head & 1) != 0)
        total += k.weights.row<T>(slot * k.heads + head, k.stride)[frame];
    }
    sum = total;
  });
}

}  // namespace

HEADROOM_KERNEL(EmbedSlots);
HEADROOM_KERNEL(AttendOnce);
HEADROOM_WIDE_KERNEL(SumAttention);

}  // namespace headroom::kernels
