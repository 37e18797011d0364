// A block takes a tile of frames and 64 channels. It computes the convolution's input into shared
// memory, with the frames around the tile. Each thread then slides over two channels of eight
// frames.
#include "kernels/cuda/start.cuh"

namespace headroom::kernels {
namespace {

constexpr int kWarps = 8, kThreads = 32 * kWarps, kFrames = kTileFrames / kWarps;
constexpr int kChannels = GatedConvolutionGradients::kChannels;
// The kernels are compiled for these two sizes. A smaller one is padded with zeros on both sides.
constexpr int kFewTaps = 9, kManyTaps = GatedConvolutionGradients::kMostTaps;

using Pair = Elements<float, 2>;

// The two channels of this thread. Beyond the width, it repeats the last two and writes nothing.
struct Channels {
  int first;
  bool exist;

  __device__ explicit Channels(int width) {
    const int wanted = blockIdx.y * kChannels + 2 * lane_index();
    exist = wanted < width;
    first = smaller(wanted, width - 2);
  }
  template <class T>
  __device__ Elements<T, 2> of(Pointer matrix, int row = 0, int stride = 0) const {
    return Elements<T, 2>::load(matrix.row<T>(row, stride) + first);
  }
};

// Its frames are counted from the tile's first.
struct Tile {
  int utterance, first_row;
  int first, end;  // The utterance's frames.

  __device__ Tile(const GatedConvolution& conv, int index) {
    const Ragged::Place place = conv.tiles.place(index);
    utterance = place.utterance;
    first = -place.position * kTileFrames;
    end = first + conv.frames.length(utterance);
    first_row = conv.frames.offsets[utterance] - first;
  }
  __device__ bool has(int frame) const {
    return static_cast<unsigned>(frame - first) < static_cast<unsigned>(end - first);
  }
  __device__ int nearest(int frame) const { return smaller(larger(frame, first), end - 1); }
};

// This thread's channels in the rows of a matrix that lie around a tile.
template <class T>
struct Strip {
  T* origin;
  int stride;

  __device__ Strip(Pointer matrix, int row_stride, const Tile& tile, Channels channels)
      : origin(matrix.row<T>(tile.first_row, row_stride) + channels.first), stride(row_stride) {}
  __device__ T* at(int frame, int column = 0) const { return origin + (frame * stride + column); }
  __device__ Elements<T, 2> load(int frame, int column = 0) const {
    return Elements<T, 2>::load(at(frame, column));
  }
};

template <int taps>
struct Staged {
  static constexpr int kReach = taps / 2, kRows = round_up(kTileFrames + taps - 1, kWarps);

  Pair frames[kRows][32];
  alignas(Pair) float weights[taps][kChannels];

  template <class T>
  __device__ void load_weights(const GatedConvolution& conv) {
    const unsigned own = threadIdx.x % kChannels, channel = blockIdx.y * kChannels + own;
    const T* const from = conv.weight.row<T>(smaller<int>(channel, conv.width - 1), conv.taps);
    const int padding = (taps - conv.taps) / 2;
    for (int tap = threadIdx.x / kChannels; tap < taps; tap += kThreads / kChannels)
      weights[tap][own] =
          tap >= padding && tap < taps - padding ? float{from[tap - padding]} : 0.0F;
  }

  // `value(frame)` gives this thread's channels of a frame.
  template <class Value>
  __device__ void load_frames(const Tile& tile, const Value& value) {
    const int warp = fresh_warp_index();
    Pair values[kRows / kWarps];
#pragma unroll
    for (int i = 0; i < kRows / kWarps; ++i)
      values[i] = value(tile.nearest(i * kWarps + warp - kReach));
#pragma unroll
    for (int i = 0; i < kRows / kWarps; ++i) {
      const int row = i * kWarps + warp;
      (tile.has(row - kReach) ? values[i] : Pair{}).store(frames[row][lane_index()].of);
    }
  }

  // Calls `visit(own frame, tap, value under that tap)` for all of this thread's pairs of the two.
  template <class Visit>
  __device__ void slide(const Visit& visit) const {
#pragma unroll
    for (int row = 0; row < kFrames + taps - 1; ++row) {
      const Pair value = Pair::load(frames[warp_index() * kFrames + row][lane_index()].of);
#pragma unroll
      for (int frame = 0; frame < kFrames; ++frame) {
        if (row >= frame && row - frame < taps) visit(frame, row - frame, value);
      }
    }
  }

  __device__ void convolve(bool reversed, Pair (&sums)[kFrames]) const {
    Pair own[taps];
#pragma unroll
    for (int tap = 0; tap < taps; ++tap)
      own[tap] = Pair::load(&weights[reversed ? taps - 1 - tap : tap][2 * lane_index()]);
    slide([&](int frame, int tap, Pair value) {
      for (int c = 0; c < 2; ++c) sums[frame].of[c] += own[tap][c] * value[c];
    });
  }
};

// `y` has this thread's frames, of which the tile has `count` in all.
__device__ void write_moments(const GatedConvolutionForward& k, Channels channels,
                              const Pair (&y)[kFrames], int count) {
  __shared__ Pair means[kWarps][32], squares[kWarps][32];
  const auto frames_of = [&](int warp) {
    return smaller(larger(count - warp * kFrames, 0), int{kFrames});
  };
  const int own = frames_of(warp_index()), lane = lane_index();
  Pair mean{}, square{};
  for (int c = 0; c < 2; ++c) {
#pragma unroll
    for (int i = 0; i < kFrames; ++i) mean.of[c] += i < own ? y[i][c] : 0;
    mean.of[c] *= reciprocal(static_cast<float>(larger(own, 1)));
#pragma unroll
    for (int i = 0; i < kFrames; ++i)
      square.of[c] += i < own ? (y[i][c] - mean[c]) * (y[i][c] - mean[c]) : 0;
  }
  mean.store(means[warp_index()][lane].of);
  square.store(squares[warp_index()][lane].of);
  __syncthreads();
  if (warp_index() > 0 || !channels.exist) return;

  for (int warp = 1; warp * kFrames < count; ++warp) {
    const Pair other = Pair::load(means[warp][lane].of),
               other_square = Pair::load(squares[warp][lane].of);
    const auto before = static_cast<float>(warp * kFrames),
               added = static_cast<float>(frames_of(warp));
    const float share = added / (before + added);
    for (int c = 0; c < 2; ++c) {
      const float gap = other[c] - mean[c];
      mean.of[c] += gap * share;
      square.of[c] += other_square[c] + gap * gap * before * share;
    }
  }
  float* moments = k.tile_moments.row<float>(blockIdx.x, 2 * k.conv.width) + channels.first;
  mean.store(moments);
  square.store(moments + k.conv.width);
}

template <class T, int taps>
__global__ __launch_bounds__(kThreads) void gated_convolution_forward(GatedConvolutionForward k) {
  __shared__ Staged<taps> staged;
  const GatedConvolution& conv = k.conv;
  const Channels channels(conv.width);
  const Tile tile(conv, blockIdx.x);
  const Strip<T> x(conv.x, 2 * conv.width, tile, channels), result(k.y, conv.width, tile, channels);
  staged.load_frames(tile, [&](int frame) {
    const auto value = x.load(frame), gate = x.load(frame, conv.width);
    return Pair{{value[0] * sigmoid(gate[0]), value[1] * sigmoid(gate[1])}};
  });
  staged.template load_weights<T>(conv);
  const auto bias = conv.bias ? channels.of<T>(conv.bias) : Elements<T, 2>{};
  __syncthreads();

  Pair y[kFrames];
  for (Pair& each : y) each = {{bias[0], bias[1]}};
  staged.convolve(false, y);
#pragma unroll
  for (int i = 0; i < kFrames; ++i) {
    const int frame = warp_index() * kFrames + i;
    const Elements<T, 2> rounded{{y[i][0], y[i][1]}};
    y[i] = {{rounded[0], rounded[1]}};  // BatchNorm's statistics are those of what it will read.
    if (channels.exist && frame < tile.end) rounded.store(result.at(frame));
  }
  if (k.tile_moments) write_moments(k, channels, y, smaller(tile.end, int{kTileFrames}));
}

// Stages the gradient of the convolution's result, from that of the BatchNorm's.
template <class T, int taps>
__device__ void load_through_norm(const GatedConvolutionBackward& k, Channels channels,
                                  const Tile& tile, Staged<taps>& staged) {
  const BatchNorm& norm = k.norm;
  const int width = norm.width, group = norm.groups.owners[tile.utterance];
  const int frames = norm.frames.offsets[norm.groups.offsets[group + 1]] -
                     norm.frames.offsets[norm.groups.offsets[group]];
  const float share = norm.frozen ? 0 : 1.0F / static_cast<float>(frames);
  const Pair mean = channels.of<float>(norm.moments, 3 * group, width),
             scale = channels.of<float>(norm.moments, 3 * group + 1, width);
  const Pair along = channels.of<float>(k.norm_sums, 2 * group, width),
             total = channels.of<float>(k.norm_sums, 2 * group + 1, width);
  const auto weight = channels.of<T>(norm.weight), bias = channels.of<T>(norm.bias);
  const Strip<T> input(norm.x, width, tile, channels), incoming(k.dy, width, tile, channels);
  staged.load_frames(tile, [&](int frame) {
    const auto x = input.load(frame), dy = incoming.load(frame);
    Pair dx;
    for (int c = 0; c < 2; ++c) {
      const float unit = (x[c] - mean[c]) * scale[c];
      const float slope = ActivationFunction<Activation::kSilu>{}.slope(unit * weight[c] + bias[c]);
      const float correction = fmaf(share * along[c], unit, share * total[c]);
      dx.of[c] = fmaf(dy[c], norm.silu ? slope : 1, -correction) * (scale[c] * weight[c]);
    }
    return dx;
  });
}

// `sums` are for each tap, and then for the three biases. Each warp adds up one of them at a time.
template <int taps>
__device__ void write_sums(const GatedConvolutionGradients& launch, Channels channels,
                           const Pair (&sums)[taps + 3], Staged<taps>& staged) {
  const GatedConvolution& conv = launch.k.conv;
  const int padding = (taps - conv.taps) / 2;
#pragma unroll
  for (int first = 0; first < taps + 3; first += kWarps) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kWarps; ++i) {
      if (first + i < taps + 3)
        sums[first + i].store(staged.frames[i * kWarps + warp_index()][lane_index()].of);
    }
    __syncthreads();
    const int index = first + warp_index();
    const bool is_padding = index < padding || (index >= taps - padding && index < taps);
    if (index >= taps + 3 || is_padding || !channels.exist) continue;
    Pair total{};
#pragma unroll
    for (int warp = 0; warp < kWarps; ++warp) {
      const Pair each = Pair::load(staged.frames[warp_index() * kWarps + warp][lane_index()].of);
      total = {{total[0] + each[0], total[1] + each[1]}};
    }
    const int row = blockIdx.x * launch.sums() + index - (index < taps ? padding : 2 * padding);
    total.store(launch.partials + int64_t{row} * conv.width + channels.first);
  }
}

template <class T, int taps>
__global__ __launch_bounds__(kThreads, taps == kFewTaps ? 2 : 1) void gated_convolution_backward(
    GatedConvolutionGradients launch) {
  __shared__ Staged<taps> staged;
  const GatedConvolutionBackward& k = launch.k;
  const GatedConvolution& conv = k.conv;
  const Channels channels(conv.width);
  staged.template load_weights<T>(conv);

  Pair sums[taps + 3] = {};
  for (int index = blockIdx.x; index < conv.tiles.rows; index += gridDim.x) {
    const Tile tile(conv, index);
    const Strip<T> x(conv.x, 2 * conv.width, tile, channels),
        dx(k.dx, 2 * conv.width, tile, channels);
    const int own = fresh_warp_index() * kFrames;
    Elements<T, 2> values[kFrames], gates[kFrames];
#pragma unroll
    for (int i = 0; i < kFrames; ++i) {
      const int frame = smaller(own + i, tile.end - 1);
      values[i] = x.load(frame);
      gates[i] = x.load(frame, conv.width);
    }
    __syncthreads();
    if (k.norm.x) {
      load_through_norm<T>(k, channels, tile, staged);
    } else {
      const Strip<T> incoming(k.dy, conv.width, tile, channels);
      staged.load_frames(tile, [&](int frame) {
        const auto dy = incoming.load(frame);
        return Pair{{dy[0], dy[1]}};
      });
    }
    __syncthreads();

    Pair dgated[kFrames] = {}, gated[kFrames];
    staged.convolve(true, dgated);
#pragma unroll
    for (int i = 0; i < kFrames; ++i) {
      const int frame = own + i;
      Elements<T, 2> dvalue, dgate;
      for (int c = 0; c < 2; ++c) {
        // A closed gate makes all the terms of a frame beyond the utterance zero.
        const float open = sigmoid(gates[i][c]) * (frame < tile.end ? 1.0F : 0.0F);
        gated[i].of[c] = values[i][c] * open;
        const float of_value = dgated[i][c] * open,
                    of_gate = dgated[i][c] * gated[i][c] * (1 - open);
        dvalue.of[c] = of_value;
        dgate.of[c] = of_gate;
        sums[taps + 1].of[c] += of_value;
        sums[taps + 2].of[c] += of_gate;
      }
      if (!channels.exist || frame >= tile.end || !k.dx) continue;
      dvalue.store(dx.at(frame));
      dgate.store(dx.at(frame, conv.width));
    }
    staged.slide([&](int frame, int tap, Pair dy) {
      for (int c = 0; c < 2; ++c) {
        sums[taps - 1 - tap].of[c] += gated[frame][c] * dy[c];
        if (tap == taps / 2) sums[taps].of[c] += dy[c];
      }
    });
  }
  write_sums<taps>(launch, channels, sums, staged);
}

Grid grid_of(const GatedConvolution& conv, int tiles) {
  return {dim3(tiles, ceil_div(conv.width, kChannels)), kThreads};
}

}  // namespace

template <>
void launch_on<Target::kCuda>(const Queue& queue, DType type, const GatedConvolutionForward& k) {
  with_gpu_element(type, [&](auto element) {
    using T = decltype(element);
    start_kernel(queue,
                 k.conv.taps <= kFewTaps ? gated_convolution_forward<T, kFewTaps>
                                         : gated_convolution_forward<T, kManyTaps>,
                 grid_of(k.conv, k.conv.tiles.rows), k);
  });
}

template <>
void launch_on<Target::kCuda>(const Queue& queue, DType type, const GatedConvolutionGradients& k) {
  with_gpu_element(type, [&](auto element) {
    using T = decltype(element);
    start_kernel(queue,
                 k.k.conv.taps <= kFewTaps ? gated_convolution_backward<T, kFewTaps>
                                           : gated_convolution_backward<T, kManyTaps>,
                 grid_of(k.k.conv, k.chunks), k);
  });
}

}  // namespace headroom::kernels
