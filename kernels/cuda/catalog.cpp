// Which launches each override takes, and how it cuts them up.
#include <algorithm>

#include "kernels/cuda/launches.h"
#include "kernels/overrides.h"
#include "kernels/pending_sums.h"

namespace headroom::kernels {
namespace {

// Two for each multiprocessor of an H100. More blocks would only leave more partial sums.
constexpr int kSummingBlocks = 264;

template <class Launch>
void start(const Queue& queue, DType type, const Launch& launch) {
  if (queue.tally != nullptr) return counting(queue, type, launch).count_launch();
#if HEADROOM_HAS_CUDA
  launch_on<Target::kCuda>(queue, type, launch);
#endif
}

bool has_tensor_cores(int capability, DType type) { return capability >= 80 && is_narrow(type); }

bool takes(int /*capability*/, DType /*type*/, const Transpose& k) {
  // With less than this, most of a block or most of the card would be idle.
  constexpr int kFewestElements = 64, kFewestMatrices = 32;
  return !k.accumulate && k.matrices >= kFewestMatrices &&
         area(k.rows, k.columns) >= kFewestElements &&
         area(k.rows, SmallTransposes::tile_stride(k.columns)) <= SmallTransposes::kTileElements;
}

void run(const Queue& queue, DType type, const Transpose& k) {
  start(queue, type, SmallTransposes{k});
}

bool takes(int /*capability*/, DType /*type*/, const LayerNormBackward& k) {
  using Launch = LayerNormInOnePass;
  return k.dx && k.width % Launch::kColumns == 0 && k.width <= Launch::kThreads * Launch::kColumns;
}

void run(const Queue& queue, DType type, const LayerNormBackward& k) {
  using Launch = LayerNormInOnePass;
  const int rows_at_once = Launch::kThreads / Launch::threads_in_row(k.width) * Launch::kRows;
  const int blocks = std::min(ceil_div(k.rows, rows_at_once), kSummingBlocks);
  const Pointer partials = begin_sums(queue, type, blocks,
                                      {{k.dweight, k.width},
                                       {k.dbias, k.width},
                                       {k.dbranch_bias, k.width * one_if(k.dbranch_bias)}});
  start(queue, type, Launch{k, blocks, partials.as<float>()});
  end_sums(queue);
}

// Both passes must give the same answer, although they are asked apart.
bool takes(const GatedConvolution& conv) {
  return conv.width % 2 == 0 && conv.taps <= GatedConvolutionGradients::kMostTaps;
}
bool takes(int /*capability*/, DType /*type*/, const GatedConvolutionForward& k) {
  return takes(k.conv);
}
bool takes(int /*capability*/, DType /*type*/, const GatedConvolutionBackward& k) {
  return takes(k.conv);
}

void run(const Queue& queue, DType type, const GatedConvolutionForward& k) {
  start(queue, type, k);
}

void run(const Queue& queue, DType type, const GatedConvolutionBackward& k) {
  constexpr int kWantedBlocks = 2 * kSummingBlocks;
  const int width = k.conv.width, taps = k.conv.taps;
  const int most =
      std::min(ceil_div(kWantedBlocks, ceil_div(width, GatedConvolutionGradients::kChannels)),
               most_chunks(queue, type, area(taps + 3, width)));
  const int chunks = ceil_div(k.conv.tiles.rows, ceil_div(k.conv.tiles.rows, most));
  const Pointer partials =
      begin_sums(queue, type, chunks,
                 {{k.dweight, taps * width, taps}, {k.dbias, width}, {k.dx_sums, 2 * width}});
  start(queue, type, GatedConvolutionGradients{k, chunks, partials.as<float>()});
  end_sums(queue);
}

bool takes(int /*capability*/, DType /*type*/, const FusedStemForward& k) {
  return k.f.geometry.input_bins <= kMostStemBins;
}
bool takes(int /*capability*/, DType /*type*/, const FusedStemBackward& k) {
  return k.f.geometry.input_bins <= kMostStemBins;
}

void run(const Queue& queue, DType type, const FusedStemForward& k) {
  start(queue, type,
        TiledStemForward{k, std::min(k.f.geometry.output_frames.rows, 8 * kSummingBlocks)});
}

void run(const Queue& queue, DType type, const FusedStemBackward& k) {
  const int channels = k.f.geometry.channels, size = kConv2dTaps * channels;
  const int chunks = std::min({k.f.geometry.output_frames.rows, 2 * kSummingBlocks,
                               most_chunks(queue, type, area(TiledStemBackward::kSums, channels))});
  const Pointer partials = begin_sums(queue, type, chunks,
                                      {{k.dstem_weight, size, kConv2dTaps},
                                       {k.dweight, size, kConv2dTaps},
                                       {k.dstem_bias, channels},
                                       {k.dbias, channels}});
  start(queue, type, TiledStemBackward{k, chunks, partials.as<float>()});
  end_sums(queue);
}

bool takes(int /*capability*/, DType /*type*/, const Conv7x7& k) {
  return k.image.channels % 2 == 0;
}
bool takes(int /*capability*/, DType /*type*/, const Conv7x7WeightGradient& k) {
  return k.image.channels % 2 == 0;
}

void run(const Queue& queue, DType type, const Conv7x7& k) {
  start(queue, type, Conv7x7InStrips{k});
}

void run(const Queue& queue, DType type, const Conv7x7WeightGradient& k) {
  using Launch = Conv7x7GradientInStrips;
  const int size = Launch::kTaps * k.image.channels;
  const int chunks = std::min(
      {ceil_div(k.image.frames.rows, 8), 2 * kSummingBlocks, most_chunks(queue, type, size)});
  const Pointer partials = begin_sums(queue, type, chunks, {{k.dweight, size, Launch::kTaps}});
  start(queue, type, Launch{k, chunks, partials.as<float>()});
  end_sums(queue);
}

bool takes(int /*capability*/, DType /*type*/, const TransducerSweeps& k) {
  return SweepsInSharedMemory{k}.shared_bytes() <= 48 << 10;
}

void run(const Queue& queue, DType type, const TransducerSweeps& k) {
  start(queue, type, SweepsInSharedMemory{k});
}

// Any other activation costs more to compute twice than its gradient does to store.
bool takes(int /*capability*/, DType /*type*/, const JointHiddenBackward& k) {
  return k.joint.activation == Activation::kRelu;
}

void run(const Queue& queue, DType type, const JointHiddenBackward& k) {
  start(queue, type, JointSumsInOnePass{k});
}

bool takes(int capability, DType type, const FusedJointForward& k) {
  return has_tensor_cores(capability, type) && suits_fused_joint(k.f.joint.width);
}
bool takes(int capability, DType type, const FusedJointBackward& k) {
  return takes(capability, type, FusedJointForward{k.f});
}

void run(const Queue& queue, DType type, const FusedJointForward& k) { start(queue, type, k); }
void run(const Queue& queue, DType type, const FusedJointBackward& k) { start(queue, type, k); }

// The op asks only for the shapes and alignments that the kernels have.
bool takes(int capability, DType type, const FlashAttentionForward& /*k*/) {
  return has_tensor_cores(capability, type);
}
bool takes(int capability, DType type, const FlashAttentionBackward& /*k*/) {
  return has_tensor_cores(capability, type);
}

void run(const Queue& queue, DType type, const FlashAttentionForward& k) { start(queue, type, k); }

void run(const Queue& queue, DType type, const FlashAttentionBackward& k) {
  start(queue, type, FlashExpectations{k});
  const int width = k.a.heads * k.a.k.count;
  Pointer bias_sums;
  if (k.dcontent_bias || k.dposition_bias || k.dinput_sums) {
    bias_sums = begin_sums(
        queue, type, k.a.query_tiles.rows,
        {{k.dcontent_bias, width}, {k.dposition_bias, width}, {k.dinput_sums, 3 * width}},
        {k.bias_sums});
  }
  start(queue, type, FlashGradients{k, bias_sums.as<float>()});
  end_sums(queue);
  if (k.dtable.first) start(queue, type, FlashTableGradient{k});
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses.
#define HEADROOM_OVERRIDE(Kernel, name)                                    \
  template <>                                                              \
  const std::vector<Override<Kernel>>& overrides_of<Kernel>() {            \
    static const std::vector<Override<Kernel>> all = {{name, takes, run}}; \
    return all;                                                            \
  }                                                                        \
  static_assert(Kernel::kHasOverrides)
// NOLINTEND(bugprone-macro-parentheses)

HEADROOM_OVERRIDE(Transpose, "small transposes");
HEADROOM_OVERRIDE(LayerNormBackward, "LayerNorm in one pass");
HEADROOM_OVERRIDE(GatedConvolutionForward, "gated convolution");
HEADROOM_OVERRIDE(GatedConvolutionBackward, "gated convolution");
HEADROOM_OVERRIDE(FusedStemForward, "tiled stem");
HEADROOM_OVERRIDE(FusedStemBackward, "tiled stem");
HEADROOM_OVERRIDE(Conv7x7, "7x7 convolution in strips");
HEADROOM_OVERRIDE(Conv7x7WeightGradient, "7x7 convolution in strips");
HEADROOM_OVERRIDE(TransducerSweeps, "lattice in shared memory");
HEADROOM_OVERRIDE(JointHiddenBackward, "joint sums in one pass");
HEADROOM_OVERRIDE(FusedJointForward, "fused joint");
HEADROOM_OVERRIDE(FusedJointBackward, "fused joint");
HEADROOM_OVERRIDE(FlashAttentionForward, "flash attention");
HEADROOM_OVERRIDE(FlashAttentionBackward, "flash attention");

}  // namespace headroom::kernels
