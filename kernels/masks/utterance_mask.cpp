#include "kernels/masks/utterance_mask.h"

#include "kernels/launch/target.h"

namespace headroom::kernels {
namespace {

template <class T>
void compute(const Launcher& launch, const DrawMask& k) {
  launch.rows(k.utterances, k.mask.width, [=] HEADROOM_DEVICE(const Team& team, int utterance) {
    Dropout::Mask draw = k.dropout.mask(utterance, 0);
    if (!k.rescale) draw.scale = 1;
    Wide<T>* factors = k.mask.factors.row<Wide<T>>(utterance, k.mask.width);
    team.for_each(k.mask.width, [&](int c) { factors[c] = draw(c); });
  });
}

template <class T>
void compute(const Launcher& launch, const MaskUpperChannels& k) {
  using W = Wide<T>;
  const int middle = k.unmasked + (k.mask.width - k.unmasked) / 2;
  launch.rows(k.utterances, k.mask.width, [=] HEADROOM_DEVICE(const Team& team, int utterance) {
    const W lower = k.draws.row<W>(utterance, 2)[0];
    const W upper = lower * k.draws.row<W>(utterance, 2)[1];
    W* factors = k.mask.factors.row<W>(utterance, k.mask.width);
    team.for_each(k.mask.width, [&](int c) {
      factors[c] = c < k.unmasked ? 1 : c < middle ? lower : upper;
    });
  });
}

template <class T>
void compute(const Launcher& launch, const ApplyMask& k) {
  using W = Wide<T>;
  launch.rows(k.rows.rows, k.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const W* factors = k.mask.factors.row<W>(k.rows.owners[row], k.mask.width);
    const T* x = k.x.row<T>(row, k.width);
    T* y = k.y.row<T>(row, k.width);
    const auto apply = [&](auto factor) {
      if (!k.residual) return team.for_each(k.width, [&](int c) { y[c] = factor(c) * x[c]; });
      const T* residual = k.residual.row<T>(row, k.width);
      team.for_each(k.width, [&](int c) { y[c] = residual[c] + factor(c) * x[c]; });
    };
    if (k.mask.width == 1) return apply([only = *factors](int) { return only; });
    apply([factors](int c) { return factors[c]; });
  });
}

}  // namespace

HEADROOM_KERNEL(DrawMask);
HEADROOM_KERNEL(MaskUpperChannels);
HEADROOM_KERNEL(ApplyMask);

}  // namespace headroom::kernels
