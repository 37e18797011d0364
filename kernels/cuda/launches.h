#pragma once

#include "kernels/attention/flash_attention.h"
#include "kernels/conv/conv7x7.h"
#include "kernels/conv/fused_stem.h"
#include "kernels/conv/gated_convolution.h"
#include "kernels/loss/fused_joint.h"
#include "kernels/nn/copy.h"
#include "kernels/nn/layer_norm.h"

// The arguments of the hand-written launches. catalog.cpp fills them in, and each .cu file defines
// launch_on<Target::kCuda> for its own.
namespace headroom::kernels {

struct SmallTransposes {
  static constexpr int kTileElements = 4352;  // Enough for 16 mel bins of 256 channels.
  // With an odd distance between the rows, a column lies in different banks of shared memory.
  HEADROOM_PORTABLE static int tile_stride(int columns) { return columns | 1; }

  Transpose k;

  Traffic traffic() const { return k.traffic(); }
};

struct LayerNormInOnePass {
  static constexpr int kThreads = 256, kColumns = 8, kRows = 2;  // A thread takes kRows x kColumns.
  HEADROOM_PORTABLE static int threads_in_row(int width) { return round_up(width / kColumns, 32); }

  LayerNormBackward k;
  int blocks;
  float* partials;  // [blocks, sums(), width]: for the weight, the bias, and any branch's bias.

  HEADROOM_PORTABLE int sums() const { return k.dbranch_bias ? 3 : 2; }
  Traffic traffic() const {
    return {area(k.rows, k.width) * (3 + (k.accumulate ? 1 : 0) + one_if(k.dbranch)),
            area(k.rows, 2) + area(blocks, sums() * k.width)};
  }
};

struct GatedConvolutionGradients {
  static constexpr int kMostTaps = 31, kChannels = 64;  // A block takes kChannels.

  GatedConvolutionBackward k;
  int chunks;
  float* partials;  // [chunks, sums(), width]: for each tap, the bias, and both halves of dx.

  HEADROOM_PORTABLE int sums() const { return k.conv.taps + 3; }
  Traffic traffic() const {
    return {area(k.conv.frames.rows, k.conv.width) * (5 + one_if(k.norm.x)),
            area(chunks, sums() * k.conv.width)};
  }
};

inline constexpr int kMostStemBins = 256;

struct TiledStemForward {
  FusedStemForward k;
  int chunks;

  Traffic traffic() const { return k.traffic(); }
};

struct TiledStemBackward {
  static constexpr int kSums = 2 * (kConv2dTaps + 1);

  FusedStemBackward k;
  int chunks;
  float* partials;  // [chunks, kSums, channels]: for both weights' taps, and then for both biases.

  Traffic traffic() const {
    return {k.traffic().elements, area(chunks, kSums * k.f.geometry.channels)};
  }
};

struct Conv7x7InStrips {
  Conv7x7 k;

  Traffic traffic() const { return k.traffic(); }
};

struct Conv7x7GradientInStrips {
  static constexpr int kTaps = kConv7x7Side * kConv7x7Side;

  Conv7x7WeightGradient k;
  int chunks;
  float* partials;  // [chunks, kTaps, channels]

  Traffic traffic() const { return {k.traffic().elements, area(chunks, kTaps * k.image.channels)}; }
};

struct JointSumsInOnePass {
  JointHiddenBackward k;

  Traffic traffic() const {
    Traffic all = k.traffic();
    all.elements -= 2 * area(k.joint.tile.cells, k.joint.width);
    return all;
  }
};

struct SweepsInSharedMemory {
  TransducerSweeps k;

  // An arc reaches back by its duration, and by one more diagonal if it has a label.
  HEADROOM_PORTABLE int kept_diagonals() const {
    int reach = 1;
    for (int i = 0; i < k.transducer.duration_count; ++i) {
      if (k.transducer.durations[i] >= reach) reach = k.transducer.durations[i] + 1;
    }
    int count = 2;  // A power of two, for a cheap remainder.
    while (count <= reach) count *= 2;
    return count;
  }
  int64_t shared_bytes() const {
    return area(kept_diagonals(), k.most_steps) * int64_t{sizeof(double)};
  }
  Traffic traffic() const { return k.traffic(); }
};

// For each query and head, the mean gradient of its weights: the dot product of y and dy.
struct FlashExpectations {
  FlashAttentionBackward k;

  Traffic traffic() const {
    return {k.a.query_elements(k.a.v.count) * 5 / 2, k.a.query_elements(1)};
  }
};

struct FlashGradients {
  FlashAttentionBackward k;
  float* bias_sums;  // [tiles, FlashWorkspace::kBiasSums, heads * width]; optional.

  Traffic traffic() const {
    const FlashAttention& a = k.a;
    const int roles = k.dtable.first ? 3 : 2;  // Each computes the scores again.
    const int64_t products =
        2 * a.scores * a.heads *
        (2 * a.k.count + a.v.count + roles / 3 * a.table.count + a.table.count);
    return {
        a.input_elements() + a.query_elements(a.v.count + a.q.count + a.r.count) + a.key_elements(),
        a.query_elements(2) + (k.dtable.first ? k.sizes.table_sums : 0) +
            (bias_sums != nullptr ? k.sizes.bias_sums : 0),
        roles * a.forward_flops() + products};
  }
};

struct FlashTableGradient {
  FlashAttentionBackward k;

  Traffic traffic() const { return {area(k.a.table_rows, k.dtable.stride), k.sizes.table_sums}; }
};

}  // namespace headroom::kernels
