// The joint network on tensor cores. The hidden layer stays in registers, while the block streams
// the whole weight through shared memory, 32 outputs at a time. Reading that weight is what bounds
// the kernels. So two warps share 32 cells, and each multiplies half of the hidden layer's columns
// for all of them. They then exchange sums, and each goes on with 16 cells.
#include <cfloat>

#include "kernels/cuda/tensor_cores.cuh"
#include "kernels/loss/lattice.h"

namespace headroom::kernels {
namespace {

constexpr int kWarps = 8, kThreads = 32 * kWarps, kCells = 16 * kWarps;
constexpr int kOutputs = 32, kStep = kJointWidthStep, kMostSteps = kMostJointWidth / kStep;
constexpr int kOwnOutputs = 8;  // A lane has so many neighbouring logits of each of its two cells.

using WeightTile = SharedTile<kMostJointWidth>;

struct CellRows {
  int encoder, predictor;
};

struct Shared {
  alignas(128) std::byte weights[2][kOutputs * WeightTile::kRowBytes];
  alignas(16) float biases[2][kOutputs];
  CellRows rows[kCells];
  RandomKey keys[kCells];
  // The forward pass collects the logits of the durations, the blank and the label here. The
  // backward pass has the durations' gradients.
  static constexpr int kBlank = kMaxDurations, kLabel = kBlank + 1;
  float picks[kLabel + 1][kCells + 8];
};
static_assert(sizeof(Shared) <= 99 << 10);

using Logits = float[2][kOwnOutputs];

// Cells beyond the tile repeat its last one, and write nothing.
__device__ int clamped_cell(const FusedJoint& f, int own) {
  return smaller<int>(blockIdx.x * kCells + own, f.joint.tile.cells - 1);
}
__device__ bool has_cell(const FusedJoint& f, int own) {
  return blockIdx.x * kCells + own < f.joint.tile.cells;
}
// The cell that a lane looks after alone. Lanes 16 to 31 repeat the others.
__device__ int single_cell() { return 16 * warp_index() + lane_index() % 16; }
__device__ int shared_cell(int r) { return 16 * warp_index() + Sums16x8::row(r); }
template <class Number>
__device__ Number of_shared_cell(Number value, int r) {
  return __shfl_sync(kWholeWarp, value, Sums16x8::row(r));
}

template <class T>
class Joint {
 public:
  __device__ Joint(const FusedJoint& f, Shared& shared) : f_(f), shared_(shared) {}

  // Also writes the hidden layer to `copy`, if that is given.
  __device__ void compute_hidden(Pointer copy) {
    start_loading(0);
    const float bias = load_bias(0);
    locate_cells();
    // The second buffer of weights is still free.
    const SharedTile<kStep> staged{shared_.weights[1]};
#pragma unroll 1
    for (int step = 0; step < f_.joint.width / kStep; ++step) {
      __syncthreads();
      stage_hidden(staged, step * kStep, copy);
      __syncthreads();
      // An array stays in registers only if its indices are constants.
#pragma unroll
      for (int each = 0; each < kMostSteps; ++each) {
        if (each != step) continue;
#pragma unroll
        for (int i = 0; i < 4; ++i)
          hidden_[each][i / 2][i % 2] =
              staged.left_operand(16 * (warp_index() ^ i / 2), own_column(i % 2));
      }
    }
    store_bias(0, bias);
  }

  // Calls `use(first, logits)` until all `count` outputs are done. `first` is the lane's first
  // output.
  template <class Use>
  __device__ void for_each_output(int count, const Use& use) const {
#pragma unroll 1
    for (int tile = 0; tile * kOutputs < count; ++tile) {
      finish_copies();
      if ((tile + 1) * kOutputs < count) start_loading(tile + 1);
      const float next_bias = load_bias(tile + 1);
      const WeightTile weights{shared_.weights[tile & 1]};
      TileSums sums, for_partner;
#pragma unroll
      for (int step = 0; step < kMostSteps; ++step) {
        if (step * kStep >= f_.joint.width) break;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const Fragment weight =
              weights.transposed_right_operand(i % 2 * 16, step * kStep + own_column(i / 2));
          multiply_add<T>(sums + i % 2 * 2, hidden_[step][0][i / 2], weight);
          multiply_add<T>(for_partner + i % 2 * 2, hidden_[step][1][i / 2], weight);
        }
      }
      exchange(weights.memory, for_partner, sums);
      const int own = lane_index() % 4 * kOwnOutputs;
      const auto biases = Elements<float, kOwnOutputs>::load(&shared_.biases[tile & 1][own]);
      Logits logits;
#pragma unroll
      for (int i = 0; i < 2 * kOwnOutputs; ++i)
        logits[i % 2][i / 2] = sums[i / 4].of[i % 2][i / 2 % 2] + biases[i / 2];
      use(tile * kOutputs + own, logits);
      store_bias(tile + 1, next_bias);
    }
  }

 private:
  using TileSums = Sums16x8[kOutputs / 8];

  // The first column of either of this warp's two fragments within a step.
  __device__ static unsigned own_column(int fragment) {
    return (warp_index() & 1) * 32 + fragment * 16;
  }

  // Adds to `sums` what the other warp of the pair has for them, by way of the used weights'
  // memory.
  __device__ static void exchange(std::byte* memory, const TileSums& for_partner, TileSums& sums) {
    using Four = Elements<float, 4>;
    float* const all = reinterpret_cast<float*>(memory);
    __syncthreads();
#pragma unroll
    for (int n = 0; n < kOutputs / 8; ++n) {
      const auto& of = for_partner[n].of;
      Four{{of[0][0], of[0][1], of[1][0], of[1][1]}}.store(all +
                                                           4 * (n * kThreads + (threadIdx.x ^ 32)));
    }
    __syncthreads();
#pragma unroll
    for (int n = 0; n < kOutputs / 8; ++n) {
      const Four theirs = Four::load(all + 4 * (n * kThreads + threadIdx.x));
      for (int i = 0; i < 4; ++i) sums[n].of[i / 2][i % 2] += theirs[i];
    }
  }

  __device__ void locate_cells() const {
    if (lane_index() >= 16) return;
    const TransducerCells& cells = f_.joint.cells;
    const TransducerCells::Cell cell =
        cells.locate(f_.joint.tile.first_cell + clamped_cell(f_, single_cell()));
    shared_.rows[single_cell()] = {cells.frames.offsets[cell.utterance] + cell.frame,
                                   cells.steps.offsets[cell.utterance] + cell.step};
    shared_.keys[single_cell()] = f_.joint.mask(cell).key;
  }

  __device__ void stage_hidden(SharedTile<kStep> staged, int first_column, Pointer copy) const {
    using Piece = Elements<T, 8>;
    const JointHidden& joint = f_.joint;
    const int column = first_column + lane_index() % 8 * 8;
    Dropout::Mask mask = joint.dropout.mask_of({});
    const auto cell_of = [](int turn) { return 16 * warp_index() + 4 * turn + lane_index() / 8; };
    // All the loads start before the first is needed.
    Piece inputs[4][2];
#pragma unroll
    for (int turn = 0; turn < 4; ++turn) {
      const CellRows rows = shared_.rows[cell_of(turn)];
      inputs[turn][0] = Piece::load(joint.encoder.row<T>(rows.encoder, joint.width) + column);
      inputs[turn][1] = Piece::load(joint.predictor.row<T>(rows.predictor, joint.width) + column);
    }
#pragma unroll
    for (int turn = 0; turn < 4; ++turn) {
      const int cell = cell_of(turn);
      const Piece &a = inputs[turn][0], &b = inputs[turn][1];
      mask.key = shared_.keys[cell];
      float values[8];
      with_activation(joint.activation, [&](auto activation) {
#pragma unroll
        for (int i = 0; i < 8; ++i) values[i] = activation.value(a[i] + b[i]);
      });
      Piece hidden;
#pragma unroll
      for (int i = 0; i < 8; ++i) hidden.of[i] = values[i] * mask(column + i);
      hidden.store(staged.template at<T>(cell, column - first_column));
      if (!copy || !has_cell(f_, cell)) continue;
      T* row = copy.row<T>(clamped_cell(f_, cell), joint.width + FusedJointBackward::kExtraColumns);
      hidden.store(row + column);
      if (column == 0) Piece{{T(1.0F)}}.store(row + joint.width);
    }
  }

  // The rows are ordered so that a lane's columns of four products are eight neighbouring outputs.
  __device__ void start_loading(int tile) const {
    const int row = threadIdx.x / 8, first_column = threadIdx.x % 8 * 8;
    const int output = tile * kOutputs + row % 8 / 2 * kOwnOutputs + row / 8 * 2 + row % 2;
    const bool exists = output < f_.outputs();
    const T* from = f_.weight.row<T>(exists ? output : 0, f_.joint.width) + first_column;
    const uint32_t to = WeightTile{shared_.weights[tile & 1]}.address(row, first_column);
#pragma unroll
    for (int column = 0; column < kMostJointWidth; column += kStep) {
      if (column < f_.joint.width) start_copy<16>(to + 2 * column, from + column, exists);
    }
  }

  __device__ float load_bias(int tile) const {
    const int output = tile * kOutputs + threadIdx.x;
    return threadIdx.x < kOutputs && output < f_.outputs() ? float{f_.bias.as<T>()[output]} : 0.0F;
  }
  __device__ void store_bias(int tile, float bias) const {
    if (threadIdx.x < kOutputs) shared_.biases[tile & 1][threadIdx.x] = bias;
  }

  const FusedJoint& f_;
  Shared& shared_;
  static_assert(kStep == 64);
  Fragment hidden_[kMostSteps][2][2];  // By step, own or partner's cells, and column.
};

__device__ Shared& shared_memory() {
  extern __shared__ __align__(128) std::byte memory[];
  return *reinterpret_cast<Shared*>(memory);
}

// Whether the output is among a lane's, which start at `first`.
__device__ bool owns(int first, int output) {
  return static_cast<unsigned>(output - first) < kOwnOutputs;
}

// Sets aside the logits that arcs need, and hides all that are not a token's.
__device__ void pick(const FusedJoint& f, Shared& shared, int cell, int label, int first,
                     float (&logits)[kOwnOutputs]) {
  const Transducer& model = f.transducer;
  if (!owns(first, label) && !owns(first, model.blank) && first + kOwnOutputs <= model.tokens)
    return;
#pragma unroll
  for (int i = 0; i < kOwnOutputs; ++i) {
    const int output = first + i;
    if (output == label) shared.picks[Shared::kLabel][cell] = logits[i];
    if (output == model.blank) shared.picks[Shared::kBlank][cell] = logits[i];
    if (output < model.tokens) continue;
    if (output < f.outputs()) shared.picks[output - model.tokens][cell] = logits[i];
    logits[i] = -HUGE_VALF;
  }
}

__device__ void write_arcs(const FusedJoint& f, const Shared& shared, int cell, int label,
                           float normalizer) {
  const Transducer& model = f.transducer;
  float* arcs =
      model.arcs.row<float>(f.joint.tile.first_cell + clamped_cell(f, cell), model.arc_width());
  arcs[Transducer::kNormalizer] = normalizer;
  arcs[Transducer::kBlank] = shared.picks[Shared::kBlank][cell] - normalizer;
  arcs[Transducer::kLabel] =
      label < 0 ? -HUGE_VALF : shared.picks[Shared::kLabel][cell] - normalizer;
  float top = -FLT_MAX, total = 0;
  for (int i = 0; i < model.duration_count; ++i) top = fmaxf(top, shared.picks[i][cell]);
  for (int i = 0; i < model.duration_count; ++i) total += exp_of(shared.picks[i][cell] - top);
  top += log_of(total);
  for (int i = 0; i < model.duration_count; ++i)
    arcs[Transducer::kFirstDuration + i] = shared.picks[i][cell] - top;
}

template <class T>
__global__ __launch_bounds__(kThreads, 1) void fused_joint_forward(FusedJoint f) {
  Shared& shared = shared_memory();
  const int label = f.transducer.next_label(
      f.joint.cells.locate(f.joint.tile.first_cell + clamped_cell(f, single_cell())));
  const int labels[2] = {of_shared_cell(label, 0), of_shared_cell(label, 1)};
  Joint<T> joint(f, shared);
  joint.compute_hidden({});

  float tops[2] = {-FLT_MAX, -FLT_MAX}, totals[2] = {};  // Of this lane's outputs.
  joint.for_each_output(f.outputs(), [&](int first, Logits& logits) {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      pick(f, shared, shared_cell(r), labels[r], first, logits[r]);
      const float before = tops[r];
      for (const float logit : logits[r]) tops[r] = fmaxf(tops[r], logit);
      totals[r] *= exp2_of((before - tops[r]) * kLog2E);
      for (const float logit : logits[r]) totals[r] += exp2_of((logit - tops[r]) * kLog2E);
    }
  });

  __syncwarp();
#pragma unroll
  for (int r = 0; r < 2; ++r) {
    float top = tops[r];
    for (int mask = 1; mask < 4; mask *= 2)
      top = fmaxf(top, __shfl_xor_sync(kWholeWarp, top, mask));
    const float total = sum_over_lanes<4>(totals[r] * exp2_of((tops[r] - top) * kLog2E));
    if (lane_index() % 4 == 0 && has_cell(f, shared_cell(r)))
      write_arcs(f, shared, shared_cell(r), labels[r], top + log_of(total));
  }
}

template <class T>
__global__ __launch_bounds__(kThreads, 1) void fused_joint_backward(FusedJointBackward k) {
  Shared& shared = shared_memory();
  const FusedJoint& f = k.f;
  const Transducer& model = f.transducer;
  const CellPosterior<float> posterior(model, k.rule,
                                       f.joint.tile.first_cell + clamped_cell(f, single_cell()));
  const CellGradient<float> single = posterior.gradient();
  for (int i = lane_index() / 16; i < model.duration_count; i += 2)
    shared.picks[i][single_cell()] = posterior.of_duration(single, i);
  CellGradient<float> cells[2];
#pragma unroll
  for (int r = 0; r < 2; ++r) {
    cells[r] = {of_shared_cell(single.by_blank, r), 0,
                of_shared_cell(single.emitted, r),  of_shared_cell(single.normalizer, r),
                of_shared_cell(single.weight, r),   of_shared_cell(single.label, r)};
  }
  Joint<T> joint(f, shared);
  joint.compute_hidden(k.hidden);

  joint.for_each_output(k.stride, [&](int first, const Logits& logits) {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      Elements<T, kOwnOutputs> dlogits;
      const CellGradient<float>& cell = cells[r];
      if (k.rule.limit() < HUGE_VALF || owns(first, cell.label) || owns(first, model.blank)) {
#pragma unroll
        for (int i = 0; i < kOwnOutputs; ++i)
          dlogits.of[i] = cell.of_token(first + i, logits[r][i], model.blank, k.rule.limit());
      } else {
#pragma unroll
        for (int i = 0; i < kOwnOutputs; ++i) dlogits.of[i] = cell.of_other_token(logits[r][i]);
      }
      if (first + kOwnOutputs > model.tokens) {
#pragma unroll
        for (int i = 0; i < kOwnOutputs; ++i) {
          const int duration = first + i - model.tokens;
          if (duration >= 0)
            dlogits.of[i] =
                duration < model.duration_count ? shared.picks[duration][shared_cell(r)] : 0.0F;
        }
      }
      if (first < k.stride && has_cell(f, shared_cell(r)))
        dlogits.store(k.dlogits.row<T>(clamped_cell(f, shared_cell(r)), k.stride) + first);
    }
  });
}

Grid grid_of(const FusedJoint& f) {
  return {dim3(ceil_div(f.joint.tile.cells, kCells)), kThreads, sizeof(Shared)};
}

}  // namespace

template <>
void launch_on<Target::kCuda>(const Queue& queue, DType type, const FusedJointForward& k) {
  with_narrow_element(type, [&](auto element) {
    start_kernel(queue, fused_joint_forward<decltype(element)>, grid_of(k.f), k.f);
  });
}

template <>
void launch_on<Target::kCuda>(const Queue& queue, DType type, const FusedJointBackward& k) {
  with_narrow_element(type, [&](auto element) {
    start_kernel(queue, fused_joint_backward<decltype(element)>, grid_of(k.f), k);
  });
}

}  // namespace headroom::kernels
