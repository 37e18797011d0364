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
};

struct JointHiddenForward {
  JointHidden joint;
  Pointer hidden;  // [tile.cells, width]
};

struct JointHiddenBackward {
  JointHidden joint;
  Pointer dhidden;     // [tile.cells, width]; overwritten
  Pointer dencoder;    // Only the rows of the tile's frames are written.
  Pointer dpredictor;  // wide, added to
};

}  // namespace headroom::kernels
