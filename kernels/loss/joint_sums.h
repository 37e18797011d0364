#pragma once

#include "kernels/launch/column_sums.h"
#include "kernels/loss/joint.h"

// What the plain kernels of joint.h share with their override.
namespace headroom::kernels {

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
    mask = joint.mask(cell);
  }
};

// Sums `terms(cell, its row of dhidden)(column)` into dencoder and dpredictor.
template <class T, class Rows, class Terms>
void sum_cells(const Rows& launch, const JointHiddenBackward& k, Terms terms) {
  using W = Wide<T>;
  using Sum = Sums<W, 1>;
  const TransducerCells cells = k.joint.cells;
  const TransducerTile tile = k.joint.tile;
  const int width = k.joint.width;
  // The first tile.frames sums are over steps for a frame, and the rest over frames for a step.
  const int slabs = ceil_div(width, int{Team::kSlab});
  const int sums = tile.frames + tile.steps;
  launch.rows(
      sums * slabs, int64_t{tile.cells} * width / (sums * slabs),
      [=] HEADROOM_DEVICE(const Team& team, int task) {
        const IndexRange columns = slab_of(task % slabs, Team::kSlab, width);
        const auto term = [&](int utterance, int frame, int step) {
          return terms(
              {utterance, frame, step},
              k.dhidden.row<T>(cells.index(utterance, frame, step) - tile.first_cell, width));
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

}  // namespace headroom::kernels
