#pragma once

#include "kernels/loss/joint.h"
#include "kernels/loss/transducer.h"

// The joint network's activation, its product and what follows, in one kernel that keeps the logits
// in registers. These two exist only as overrides. Their twin is the op's sequence of
// JointHiddenForward, a matrix product, and TransducerArcs or TransducerLogitGradient.
namespace headroom::kernels {

struct FusedJoint {
  JointHidden joint;
  Transducer transducer;
  Pointer weight, bias;  // [outputs, joint.width] and [outputs]

  HEADROOM_PORTABLE int outputs() const { return transducer.tokens + transducer.duration_count; }
  int64_t flops() const { return 2 * area(joint.tile.cells, joint.width) * outputs(); }
};

// Writes the arcs of the tile's cells.
struct FusedJointForward {
  static constexpr bool kHasOverrides = true;

  FusedJoint f;

  Traffic traffic() const {
    const TransducerTile& tile = f.joint.tile;
    return {area(tile.frames + tile.steps + f.outputs(), f.joint.width),
            area(tile.cells, f.transducer.arc_width()), f.flops()};
  }
};

// Writes what the two matrix products of the backward pass read.
struct FusedJointBackward {
  static constexpr bool kHasOverrides = true;
  // Each row of `hidden` ends with a 1 and then zeros. The product that gives the weight's gradient
  // then gives the bias's too, as one more column.
  static constexpr int kExtraColumns = 8;

  FusedJoint f;
  TransducerGradient rule;
  Pointer hidden;   // [tile.cells, joint.width + kExtraColumns]
  Pointer dlogits;  // [tile.cells, stride]
  int stride;

  Traffic traffic() const {
    Traffic all = FusedJointForward{f}.traffic();
    all.elements += area(f.joint.tile.cells, f.joint.width + kExtraColumns + stride);
    all.wide += area(f.joint.tile.cells, 4);
    return all;
  }
};

// Whether the kernels can take a hidden layer of this width, which they keep in registers.
inline constexpr int kMostJointWidth = 640, kJointWidthStep = 64;
constexpr bool suits_fused_joint(int width) {
  return width <= kMostJointWidth && width % kJointWidthStep == 0;
}

}  // namespace headroom::kernels
