#include "kernels/nn/columns.h"

#include "kernels/launch/target.h"

namespace headroom::kernels {
namespace {

template <class T>
void compute(const Launcher& launch, const CopyColumns& k) {
  launch.rows(k.rows, k.to.count, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const T* from = k.from.row<T>(row);
    T* to = k.to.row<T>(row);
    team.for_each(k.to.count, [&](int c) { to[c] = from[c]; });
  });
}

template <class Use>
HEADROOM_DEVICE void with_squashing(const Gate& gate, const Use& use) {
  if (gate.squashes) return use(ActivationFunction<Activation::kTanh>{});
  use(ActivationFunction<Activation::kIdentity>{});
}

template <class T>
void compute(const Launcher& launch, const GateForward& k) {
  const int width = k.gate.values.count;
  launch.rows(k.gate.rows, width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const T* value = k.gate.values.row<T>(row);
    const T* gate = k.gate.gates.row<T>(row);
    T* y = k.y.row<T>(row, width);
    with_squashing(k.gate, [&](auto f) {
      team.for_each(width, [&](int c) { y[c] = value[c] * f.value(Wide<T>{gate[c]}); });
    });
  });
}

template <class T>
void compute(const Launcher& launch, const GateBackward& k) {
  using W = Wide<T>;
  const int width = k.gate.values.count;
  launch.rows(k.gate.rows, width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const T* value = k.gate.values.row<T>(row);
    const T* gate = k.gate.gates.row<T>(row);
    const T* dy = k.dy.row<T>(row, width);
    T* dvalue = k.dvalues.row<T>(row);
    T* dgate = k.dgates.row<T>(row);
    with_squashing(k.gate, [&](auto f) {
      team.for_each(width, [&](int c) {
        dvalue[c] = dvalue[c] + dy[c] * f.value(W{gate[c]});
        dgate[c] = dgate[c] + dy[c] * f.slope(W{gate[c]}) * value[c];
      });
    });
  });
}

}  // namespace

HEADROOM_KERNEL(CopyColumns);
HEADROOM_KERNEL(GateForward);
HEADROOM_KERNEL(GateBackward);

}  // namespace headroom::kernels
