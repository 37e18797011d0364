#include "kernels/nn/lstm.h"

#include "kernels/launch/target.h"

namespace headroom::kernels {
namespace {

// A step has few rows, so they are cut into slabs to keep a GPU busy.
struct Slab {
  int row, first, count;

  HEADROOM_PORTABLE static int per_row(int width) { return ceil_div(width, int{Team::kSlab}); }
  HEADROOM_PORTABLE Slab(int task, int width)
      : row(task / per_row(width)),
        first(task % per_row(width) * Team::kSlab),
        count(smaller(width - first, int{Team::kSlab})) {}
  template <class T>
  HEADROOM_PORTABLE T* in(Pointer matrix, int stride) const {
    return matrix.row<T>(row, stride) + first;
  }
};

template <class T>
void compute(const Launcher& launch, const LstmCellForward& k) {
  using W = Wide<T>;
  const int n = k.width;
  launch.rows(k.rows * Slab::per_row(n), n, [=] HEADROOM_DEVICE(const Team& team, int task) {
    const Slab slab(task, n);
    W* gates = slab.in<W>(k.gates, 4 * n);
    W* cell = slab.in<W>(k.cell, n);
    T* hidden = slab.in<T>(k.hidden, n);
    const T* input_bias = k.input_bias.as<T>() + slab.first;
    const T* hidden_bias = k.hidden_bias.as<T>() + slab.first;
    const auto step = [&](auto previous) {
      team.for_each(slab.count, [&](int c) {
        const auto gate = [&](int i) { return gates[i] + input_bias[i] + hidden_bias[i]; };
        const W input = gates[c] = sigmoid(gate(c));
        const W forget = gates[n + c] = sigmoid(gate(n + c));
        const W candidate = gates[2 * n + c] = tanh_of(gate(2 * n + c));
        const W output = gates[3 * n + c] = sigmoid(gate(3 * n + c));
        cell[c] = forget * previous(c) + input * candidate;
        hidden[c] = output * tanh_of(cell[c]);
      });
    };
    if (!k.previous_cell) return step([](int) { return W{0}; });
    step([previous = slab.in<W>(k.previous_cell, n)](int c) { return previous[c]; });
  });
}

template <class T>
void compute(const Launcher& launch, const LstmCellBackward& k) {
  using W = Wide<T>;
  const int n = k.width;
  const W has_previous = k.previous_cell ? 1 : 0;
  const Pointer previous_cell = k.previous_cell ? k.previous_cell : k.cell;
  launch.rows(k.rows * Slab::per_row(n), n, [=] HEADROOM_DEVICE(const Team& team, int task) {
    const Slab slab(task, n);
    const W* gates = slab.in<W>(k.gates, 4 * n);
    const W* cell = slab.in<W>(k.cell, n);
    const W* previous = slab.in<W>(previous_cell, n);
    const T* dy = slab.in<T>(k.dy, n);
    const W* dhidden = slab.in<W>(k.dhidden, n);
    W* dcell = slab.in<W>(k.dcell, n);
    T* dgates = slab.in<T>(k.dgates, 4 * n);
    team.for_each(slab.count, [&](int c) {
      const W input = gates[c];
      const W forget = gates[n + c];
      const W candidate = gates[2 * n + c];
      const W output = gates[3 * n + c];
      const W squashed = tanh_of(cell[c]);
      const W dh = dy[c] + dhidden[c];
      const W dc = dcell[c] + dh * output * (1 - squashed * squashed);
      dgates[c] = dc * candidate * input * (1 - input);
      dgates[n + c] = dc * has_previous * previous[c] * forget * (1 - forget);
      dgates[2 * n + c] = dc * input * (1 - candidate * candidate);
      dgates[3 * n + c] = dh * squashed * output * (1 - output);
      dcell[c] = dc * forget;
    });
  });
}

}  // namespace

HEADROOM_KERNEL(LstmCellForward);
HEADROOM_KERNEL(LstmCellBackward);

}  // namespace headroom::kernels
