#include "kernels/conv/dense_conv1d.h"

#include "kernels/launch/column_sums.h"

namespace headroom::kernels {
namespace {

// The elements of a slot that hold frames, and where the first of them is in the packed tensor.
struct Slot {
  int first = 0, end = 0;
  int64_t packed = 0;

  HEADROOM_PORTABLE Slot(const Line& line, int index) {
    if (line.first_slot + index >= line.slots.rows) return;
    const Ragged::Place place = line.slots.place(line.first_slot + index);
    const int start = place.position * line.frames_per_slot - line.padding;
    const int from = larger(start, 0);
    const int to = smaller(start + line.frames_per_slot, line.frames.length(place.utterance));
    if (to <= from) return;
    first = (from - start) * line.width;
    end = (to - start) * line.width;
    packed = int64_t{line.frames.offsets[place.utterance] + from} * line.width;
  }
};

template <class T>
void compute(const Launcher& launch, const GatherLine& k) {
  const int size = k.line.frames_per_slot * k.line.width;
  launch.rows(k.line.slot_count, size, [=] HEADROOM_DEVICE(const Team& team, int index) {
    const Slot slot(k.line, index);
    const T* from = k.line.packed.as<T>() + slot.packed;
    T* to = k.line.values.row<T>(index, size);
    team.for_each(slot.first, [&](int i) { to[i] = 0; });
    team.for_each(slot.end - slot.first,
                  zip(from, out(to + slot.first))([](int, T x, T& y) { y = x; }));
    team.for_each(size - slot.end, [&](int i) { to[slot.end + i] = 0; });
  });
}

template <class T>
void compute(const Launcher& launch, const ScatterLine& k) {
  const int size = k.line.frames_per_slot * k.line.width;
  launch.rows(k.line.slot_count, size, [=] HEADROOM_DEVICE(const Team& team, int index) {
    const Slot slot(k.line, index);
    const T* from = k.line.values.row<T>(index, size) + slot.first;
    T* to = k.line.packed.as<T>() + slot.packed;
    const T* addend = k.accumulate ? to : k.bias.as<T>();
    const int count = slot.end - slot.first;
    if (addend == nullptr)
      return team.for_each(count, zip(from, out(to))([](int, T x, T& y) { y = x; }));
    team.for_each(count, zip(from, addend,
                             out(to))([](int, Wide<T> x, Wide<T> more, T& y) { y = x + more; }));
  });
}

// The offset of a weight row's first tap in the ordered layout, where its taps lie `inputs` apart.
// A row is one pair of an output and an input channel.
HEADROOM_PORTABLE int64_t ordered_start(const Taps& taps, int row) {
  return int64_t{row / taps.inputs} * taps.taps * taps.inputs + row % taps.inputs;
}

template <class T>
void compute(const Launcher& launch, const OrderTaps& k) {
  using W = Wide<T>;
  using Sum = Sums<W, 1>;
  const Taps t = k.taps;
  if (t.gain) {
    column_sums<Sum>(
        launch, {1, t.outputs * t.inputs, t.taps},
        [=] HEADROOM_DEVICE(int, int row) {
          return [v = t.weight.row<T>(row, t.taps)](int tap) { return Sum{{W{v[tap]} * v[tap]}}; };
        },
        [=] HEADROOM_DEVICE(int, int tap, const Sum& sum) {
          t.norms.as<W>()[tap] = sqrt_of(sum.of[0]);
        });
  }
  launch.rows(t.outputs * t.taps, t.inputs, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const int tap = row % t.taps;
    const W scale = t.gain ? t.gain.as<T>()[tap] / t.norms.as<W>()[tap] : 1;
    const T* from = t.weight.row<T>(row / t.taps, t.inputs * t.taps) + tap;
    T* to = k.ordered.row<T>(row, t.inputs);
    team.for_each(t.inputs, [&](int input) { to[input] = scale * from[input * t.taps]; });
  });
}

template <class T>
void compute(const Launcher& launch, const OrderTapsGradient& k) {
  using W = Wide<T>;
  using Sum = Sums<W, 1>;
  const Taps t = k.taps;
  if (t.gain) {
    column_sums<Sum>(
        launch, {1, t.outputs * t.inputs, t.taps},
        [=] HEADROOM_DEVICE(int, int row) {
          return [v = t.weight.row<T>(row, t.taps), stride = t.inputs,
                  d = k.dordered.as<W>() + ordered_start(t, row)](int tap) {
            return Sum{{v[tap] * d[tap * stride]}};
          };
        },
        [=] HEADROOM_DEVICE(int, int tap, const Sum& sum) {
          const W along = k.sums.as<W>()[tap] = sum.of[0] / t.norms.as<W>()[tap];
          k.dgain.as<W>()[tap] += along;
        });
  }
  launch.rows(t.outputs * t.taps, t.inputs, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const int tap = row % t.taps;
    const W scale = t.gain ? t.gain.as<T>()[tap] / t.norms.as<W>()[tap] : 1;
    const W along = t.gain ? k.sums.as<W>()[tap] / t.norms.as<W>()[tap] : 0;
    const T* v = t.weight.row<T>(row / t.taps, t.inputs * t.taps) + tap;
    W* dv = k.dweight.row<W>(row / t.taps, t.inputs * t.taps) + tap;
    const W* d = k.dordered.row<W>(row, t.inputs);
    team.for_each(t.inputs, [&](int input) {
      dv[input * t.taps] += scale * (d[input] - along * v[input * t.taps]);
    });
  });
}

}  // namespace

HEADROOM_KERNEL(GatherLine);
HEADROOM_KERNEL(ScatterLine);
HEADROOM_KERNEL(OrderTaps);
HEADROOM_KERNEL(OrderTapsGradient);

}  // namespace headroom::kernels
