#include "kernels/loss/joint.h"

#include "kernels/launch/column_sums.h"

namespace headroom::kernels {
namespace {

template <class T>
struct CellInput {
  const T* encoder;
  const T* predictor;
  Dropout::Mask mask;

  HEADROOM_DEVICE CellInput(const JointHidden& joint, TransducerCells::Cell cell) {
    const TransducerCells& cells = joint.cells;
    encoder = joint.encoder.row<T>(cells.frames.offsets[cell.utterance] + cell.frame, joint.width);
    predictor =
        joint.predictor.row<T>(cells.steps.offsets[cell.utterance] + cell.step, joint.width);
    mask = joint.dropout.mask(cell.utterance,
                              cell.frame * cells.steps.length(cell.utterance) + cell.step);
  }
};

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
  using Sum = Sums<W, 1>;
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

  // The first tile.frames sums are over steps for a frame, and the rest over frames for a step.
  const int slabs = ceil_div(width, int{Team::kSlab});
  const int sums = tile.frames + tile.steps;
  launch.rows(
      sums * slabs, int64_t{tile.cells} * width / (sums * slabs),
      [=] HEADROOM_DEVICE(const Team& team, int task) {
        const IndexRange columns = slab_of(task % slabs, Team::kSlab, width);
        const auto term = [&](int utterance, int frame, int step) {
          const T* d =
              k.dhidden.row<T>(cells.index(utterance, frame, step) - tile.first_cell, width);
          return zip(d)([](int, W each) { return Sum{{each}}; });
        };
        if (task / slabs < tile.frames) {
          const int row = tile.first_frame + task / slabs;
          const Ragged::Place frame = cells.frames.place(row);
          T* dencoder = k.dencoder.row<T>(row, width);
          const int start = cells.start(frame.utterance, frame.position);
          team.sum_columns(
              columns, {start, start + cells.window(frame.utterance)},
              [&](int step) { return term(frame.utterance, frame.position, step); },
              [&](int c, const Sum& sum) { dencoder[c] = sum.of[0]; });
        } else {
          const int row = tile.first_step + task / slabs - tile.frames;
          const Ragged::Place step = cells.steps.place(row);
          const int start = tile.first_frame - cells.frames.offsets[step.utterance];
          W* dpredictor = k.dpredictor.row<W>(row, width);
          const int passed = step.position - cells.window(step.utterance);
          team.sum_columns(
              columns,
              {larger(start, cells.frames_begun(step.utterance, passed)),
               smaller(start + tile.frames, cells.frames_begun(step.utterance, step.position))},
              [&](int frame) { return term(step.utterance, frame, step.position); },
              [&](int c, const Sum& sum) { dpredictor[c] += sum.of[0]; });
        }
      });
}

}  // namespace

HEADROOM_KERNEL(JointHiddenForward);
HEADROOM_KERNEL(JointHiddenBackward);

}  // namespace headroom::kernels
