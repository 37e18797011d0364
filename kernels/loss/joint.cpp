#include "kernels/loss/joint.h"

#include "kernels/loss/joint_sums.h"

namespace headroom::kernels {
namespace {

template <class T>
void compute(const Launcher& launch, const JointHiddenForward& k) {
  using W = Wide<T>;
  const JointHidden joint = k.joint;
  launch.rows(joint.tile.cells, joint.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const CellInput<T> input(joint, joint.cells.locate(joint.tile.first_cell + row));
    const auto rows = zip(input.encoder, input.predictor, out(k.hidden.row<T>(row, joint.width)));
    with_activation(joint.activation, [&](auto f) {
      team.for_each(joint.width, rows([&](int c, W a, W b, T& hidden) {
                      hidden = f.value(a + b) * input.mask(c);
                    }));
    });
  });
}

template <class T>
void compute(const Launcher& launch, const JointHiddenBackward& k) {
  using W = Wide<T>;

  const JointHidden joint = k.joint;
  const TransducerCells cells = joint.cells;
  const TransducerTile tile = joint.tile;
  const int width = joint.width;
  launch.rows(tile.cells, width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const CellInput<T> input(joint, cells.locate(tile.first_cell + row));
    const auto rows = zip(input.encoder, input.predictor, in_out(k.dhidden.row<T>(row, width)));
    with_activation(joint.activation, [&](auto f) {
      team.for_each(width,
                    rows([&](int c, W a, W b, T& d) { d = d * input.mask(c) * f.slope(a + b); }));
    });
  });

  sum_cells<T>(launch, k, [=] HEADROOM_DEVICE(TransducerCells::Cell /*cell*/, const T* dhidden) {
    return zip(dhidden)([](int, W each) { return Sums<W, 1>{{each}}; });
  });
}

}  // namespace

HEADROOM_KERNEL(JointHiddenForward);
HEADROOM_KERNEL(JointHiddenBackward);

}  // namespace headroom::kernels
