// The fused stem, with a thread for each channel. A block stages the seven frames of features under
// an output frame, and its threads walk along the bins together, with their weights in registers.
// Each stem pixel of those frames is then computed once.
#include "kernels/cuda/start.cuh"

namespace headroom::kernels {
namespace {

constexpr int kMostThreads = 256, kSide = 3, kFeatureRows = 7;
constexpr float kAbsent = -HUGE_VALF;  // As a bias, it makes a stem pixel 0.

using Features = float[kFeatureRows][kMostStemBins];

// The features under two neighbouring columns of the stem. The first is the centre of an output
// pixel. The second is that pixel's right side, and the left side of the next.
struct Window {
  float of[kFeatureRows][5] = {};

  __device__ void advance(const Features& features, int output_bin) {
#pragma unroll
    for (int row = 0; row < kFeatureRows; ++row) {
      const auto fresh = Elements<float, 4>::load(&features[row][4 * output_bin]);
      of[row][0] = of[row][4];
      for (int i = 0; i < 4; ++i) of[row][1 + i] = fresh[i];
    }
  }
  __device__ float under(int row, int column, int tap) const {
    return of[2 * row + tap / kSide][2 * column + tap % kSide];
  }
};

template <class T>
class Channel {
 public:
  __device__ explicit Channel(const FusedStem& f) : f_(f) {
    const int channels = f.geometry.channels, wanted = blockIdx.y * blockDim.x + threadIdx.x;
    exists = wanted < channels;
    index = smaller(wanted, channels - 1);
    stem_bias_ = f.stem_bias.as<T>()[index];
#pragma unroll
    for (int tap = 0; tap < kConv2dTaps; ++tap) {
      stem_weight_[tap] = f.stem_weight.row<T>(tap, channels)[index];
      weight[tap] = f.weight.row<T>(tap, channels)[index];
    }
  }

  // The whole block must call it.
  __device__ void stage(int output_row, Features& features) {
    const Conv2dGeometry& g = f_.geometry;
    const Ragged::Place place = g.output_frames.place(output_row);
    const int first = 4 * place.position - kFeatureRows / 2,
              frames = g.input_frames.length(place.utterance);
    const auto has = [&](int row) { return first + row >= 0 && first + row < frames; };
    const T* x = f_.x.row<T>(g.input_frames.offsets[place.utterance], g.input_bins);
    __syncthreads();
    for (int row = warp_index(); row < kFeatureRows; row += blockDim.x / 32) {
      for (int bin = lane_index(); bin < 4 * g.output_bins; bin += 32)
        features[row][bin] = has(row) && bin < g.input_bins
                                 ? float{x[int64_t{first + row} * g.input_bins + bin]}
                                 : 0.0F;
    }
    __syncthreads();
    for (int row = 0; row < kSide; ++row) biases_[row] = has(2 * row + 1) ? stem_bias_ : kAbsent;
  }

  __device__ float stem(const Window& window, int output_bin, int row, int column) const {
    float sum = column == 0 || 4 * output_bin + 2 < f_.geometry.input_bins ? biases_[row] : kAbsent;
#pragma unroll
    for (int tap = 0; tap < kConv2dTaps; ++tap)
      sum += window.under(row, column, tap) * stem_weight_[tap];
    return larger(sum, 0.0F);
  }

  bool exists;
  int index;
  float weight[kConv2dTaps];

 private:
  const FusedStem& f_;
  float stem_weight_[kConv2dTaps], stem_bias_, biases_[kSide];
};

template <class T>
__global__ __launch_bounds__(kMostThreads) void tiled_stem_forward(FusedStemForward k) {
  __shared__ __align__(16) Features features;
  const Conv2dGeometry& g = k.f.geometry;
  Channel<T> channel(k.f);
  const float bias = k.bias.as<T>()[channel.index];
  for (int frame = blockIdx.x; frame < g.output_frames.rows; frame += gridDim.x) {
    channel.stage(frame, features);
    T* y = k.y.row<T>(int64_t{frame} * g.output_bins, g.channels) + channel.index;
    Window window;
    float from_left = 0;
    for (int bin = 0; bin < g.output_bins; ++bin, y += g.channels) {
      window.advance(features, bin);
      float sum = bias + from_left;
      from_left = 0;
#pragma unroll
      for (int row = 0; row < kSide; ++row) {
        const float side = channel.stem(window, bin, row, 1);
        sum += channel.stem(window, bin, row, 0) * channel.weight[row * kSide + 1] +
               side * channel.weight[row * kSide + 2];
        from_left += side * channel.weight[row * kSide];
      }
      if (channel.exists) *y = sum;
    }
  }
}

template <class T>
__global__ __launch_bounds__(kMostThreads, 2) void tiled_stem_backward(TiledStemBackward launch) {
  __shared__ __align__(16) Features features;
  const FusedStemBackward& k = launch.k;
  const Conv2dGeometry& g = k.f.geometry;
  Channel<T> channel(k.f);
  float dstem_weight[kConv2dTaps] = {}, dweight[kConv2dTaps] = {}, dstem_bias = 0, dbias = 0;
  for (int frame = blockIdx.x; frame < g.output_frames.rows; frame += gridDim.x) {
    const T* incoming = k.dy.row<T>(int64_t{frame} * g.output_bins, g.channels) + channel.index;
    const auto dy_at = [&](int bin) {
      return bin < g.output_bins ? float{incoming[bin * g.channels]} : 0.0F;
    };
    float dy = dy_at(0), next = dy_at(1);
    channel.stage(frame, features);
    Window window;
    for (int bin = 0; bin < g.output_bins; ++bin) {
      const float after_next = dy_at(bin + 2);
      window.advance(features, bin);
#pragma unroll
      for (int row = 0; row < kSide; ++row) {
        const float* weight = channel.weight + row * kSide;
        const float centre = channel.stem(window, bin, row, 0),
                    side = channel.stem(window, bin, row, 1);
        const float dcentre = centre > 0 ? dy * weight[1] : 0,
                    dside = side > 0 ? dy * weight[2] + next * weight[0] : 0;
        dweight[row * kSide] += next * side;
        dweight[row * kSide + 1] += dy * centre;
        dweight[row * kSide + 2] += dy * side;
        dstem_bias += dcentre + dside;
#pragma unroll
        for (int tap = 0; tap < kConv2dTaps; ++tap) {
          dstem_weight[tap] += dcentre * window.under(row, 0, tap);
          dstem_weight[tap] += dside * window.under(row, 1, tap);
        }
      }
      dbias += dy;
      dy = next;
      next = after_next;
    }
  }
  if (!channel.exists) return;
  float* partials =
      launch.partials + int64_t{blockIdx.x} * TiledStemBackward::kSums * g.channels + channel.index;
#pragma unroll
  for (int tap = 0; tap < kConv2dTaps; ++tap) {
    partials[tap * g.channels] = dstem_weight[tap];
    partials[(kConv2dTaps + tap) * g.channels] = dweight[tap];
  }
  partials[2 * kConv2dTaps * g.channels] = dstem_bias;
  partials[(2 * kConv2dTaps + 1) * g.channels] = dbias;
}

Grid grid_of(const FusedStem& f, int chunks) {
  const int threads = smaller(round_up(f.geometry.channels, 32), kMostThreads);
  return {dim3(chunks, ceil_div(f.geometry.channels, threads)), threads};
}

}  // namespace

template <>
void launch_on<Target::kCuda>(const Queue& queue, DType type, const TiledStemForward& k) {
  with_gpu_element(type, [&](auto element) {
    start_kernel(queue, tiled_stem_forward<decltype(element)>, grid_of(k.k.f, k.chunks), k.k);
  });
}

template <>
void launch_on<Target::kCuda>(const Queue& queue, DType type, const TiledStemBackward& k) {
  with_gpu_element(type, [&](auto element) {
    start_kernel(queue, tiled_stem_backward<decltype(element)>, grid_of(k.k.f, k.chunks), k);
  });
}

}  // namespace headroom::kernels
