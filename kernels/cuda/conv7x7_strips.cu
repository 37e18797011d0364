// The depthwise 7 x 7 convolution. A thread has two channels, and takes a strip of neighbouring
// bins at once, so each value that it loads serves all seven taps of a row.
#include "kernels/cuda/start.cuh"

namespace headroom::kernels {
namespace {

constexpr int kSide = kConv7x7Side, kReach = kSide / 2, kStrip = 10, kWarps = 4;

template <class T, int count>
struct Strip {
  float of[count][2];

  // Bins outside the image are zeros.
  __device__ Strip(const Image& image, Pointer tensor, int frame, int first_bin, int channel) {
    const T* const from = tensor.row<T>(frame, image.bins * image.channels) + channel;
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const int bin = first_bin + i;
      Elements<T, 2> pair{{T(0.0F), T(0.0F)}};
      if (bin >= 0 && bin < image.bins) pair = Elements<T, 2>::load(from + bin * image.channels);
      of[i][0] = pair[0];
      of[i][1] = pair[1];
    }
  }
};

template <class T>
using InputStrip = Strip<T, kStrip + kSide - 1>;

__device__ int own_channel() { return 2 * (32 * blockIdx.y + lane_index()); }

__device__ bool has_frame(const Ragged::Place& place, int down) {
  return place.position + down >= 0 && place.position + down < place.length;
}

// A warp takes a frame.
template <class T>
__global__ __launch_bounds__(32 * kWarps) void convolve_strips(Conv7x7 k) {
  const Image& image = k.image;
  const int frame = blockIdx.x * kWarps + warp_index(), channel = own_channel();
  if (frame >= image.frames.rows || channel >= image.channels) return;
  const Ragged::Place place = image.frames.place(frame);
  const int next_tap = k.reversed ? -image.channels : image.channels;
  const T* const centre = k.weight.row<T>(kSide * kSide / 2, image.channels) + channel;
  float bias[2] = {};
  for (int c = 0; c < 2 && k.bias; ++c) bias[c] = k.bias.as<T>()[channel + c];

  for (int first = 0; first < image.bins; first += kStrip) {
    float sums[kStrip][2] = {};
#pragma unroll 1
    for (int down = -kReach; down <= kReach; ++down) {
      if (!has_frame(place, down)) continue;
      const InputStrip<T> x(image, k.x, frame + down, first - kReach, channel);
#pragma unroll
      for (int tap = 0; tap < kSide; ++tap) {
        const auto weight = Elements<T, 2>::load(centre + (down * kSide + tap - kReach) * next_tap);
#pragma unroll
        for (int i = 0; i < 2 * kStrip; ++i)
          sums[i / 2][i % 2] += x.of[i / 2 + tap][i % 2] * weight[i % 2];
      }
    }
    T* const y = k.y.row<T>(int64_t{frame} * image.bins + first, image.channels) + channel;
#pragma unroll
    for (int i = 0; i < kStrip; ++i) {
      if (first + i < image.bins)
        Elements<T, 2>{{sums[i][0] + bias[0], sums[i][1] + bias[1]}}.store(y + i * image.channels);
    }
  }
}

// A block takes a chunk of the frames, and each of its warps a row of taps.
template <class T>
__global__ __launch_bounds__(32 * kSide) void sum_strips(Conv7x7GradientInStrips launch) {
  const Conv7x7WeightGradient& k = launch.k;
  const Image& image = k.image;
  const int tap_row = warp_index(), channel = own_channel();
  if (channel >= image.channels) return;
  const auto cut = [&](int64_t chunk) {
    return static_cast<int>(image.frames.rows * chunk / launch.chunks);
  };

  float sums[kSide][2] = {};
  for (int frame = cut(blockIdx.x), end = cut(blockIdx.x + 1); frame < end; ++frame) {
    if (!has_frame(image.frames.place(frame), tap_row - kReach)) continue;
#pragma unroll 1
    for (int first = 0; first < image.bins; first += kStrip) {
      const InputStrip<T> x(image, k.x, frame + tap_row - kReach, first - kReach, channel);
      const Strip<T, kStrip> dy(image, k.dy, frame, first, channel);
#pragma unroll
      for (int tap = 0; tap < kSide; ++tap) {
#pragma unroll
        for (int i = 0; i < 2 * kStrip; ++i)
          sums[tap][i % 2] += x.of[i / 2 + tap][i % 2] * dy.of[i / 2][i % 2];
      }
    }
  }
  float* const partials =
      launch.partials + (int64_t{blockIdx.x} * kSide + tap_row) * kSide * image.channels + channel;
#pragma unroll
  for (int i = 0; i < 2 * kSide; ++i) partials[i / 2 * image.channels + i % 2] = sums[i / 2][i % 2];
}

}  // namespace

template <>
void launch_on<Target::kCuda>(const Queue& queue, DType type, const Conv7x7InStrips& k) {
  const Image& image = k.k.image;
  with_gpu_element(type, [&](auto element) {
    start_kernel(
        queue, convolve_strips<decltype(element)>,
        {dim3(ceil_div(image.frames.rows, kWarps), ceil_div(image.channels, 64)), 32 * kWarps},
        k.k);
  });
}

template <>
void launch_on<Target::kCuda>(const Queue& queue, DType type, const Conv7x7GradientInStrips& k) {
  with_gpu_element(type, [&](auto element) {
    start_kernel(queue, sum_strips<decltype(element)>,
                 {dim3(k.chunks, ceil_div(k.k.image.channels, 64)), 32 * kSide}, k);
  });
}

}  // namespace headroom::kernels
