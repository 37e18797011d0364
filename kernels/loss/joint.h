#pragma once

#include "kernels/loss/transducer_cells.h"

// The joint network's hidden layer, dropout(activation(encoder[t] + predictor[u])), for a tile.
namespace headroom::kernels {

struct JointHidden {
  TransducerCells cells;
  TransducerTile tile;
  Pointer encoder;    // [frames, width]
  Pointer predictor;  // [steps, width]
  int width;
  Activation activation;
  Dropout dropout;

  HEADROOM_PORTABLE Dropout::Mask mask(TransducerCells::Cell cell) const {
    return dropout.mask(cell.utterance,
                        cell.frame * cells.steps.length(cell.utterance) + cell.step);
  }
};

struct JointHiddenForward {
  JointHidden joint;
  Pointer hidden;  // [tile.cells, width]

  Traffic traffic() const {
    return {area(joint.tile.cells + joint.tile.frames + joint.tile.steps, joint.width)};
  }
};

struct JointHiddenBackward {
  static constexpr bool kHasOverrides = true;

  JointHidden joint;
  Pointer dhidden;     // [tile.cells, width]; may be overwritten
  Pointer dencoder;    // Only the rows of the tile's frames are written.
  Pointer dpredictor;  // wide, added to

  Traffic traffic() const {
    return {area(3 * joint.tile.cells + 2 * joint.tile.frames + joint.tile.steps, joint.width),
            2 * area(joint.tile.steps, joint.width)};
  }
};

}  // namespace headroom::kernels
