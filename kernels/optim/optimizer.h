#pragma once

#include <algorithm>

#include "kernels/types.h"

// Kernels over the flat buffers that hold all of a model's parameters. Those without `weights`
// take wide types only.
namespace headroom::kernels {

// Sums the squares in several slices of a buffer. All but the last are equal, and evenly spaced.
// The caller adds the partial sums up, in double.
struct SumOfSquares {
  static constexpr int kUnit = 256;  // Each slice's size is a multiple of this.
  static constexpr int kMostPartials = 4096, kRun = 4096;

  Pointer values;
  int slices;
  int64_t first, spacing, size;
  int64_t last_first, last_size;
  Pointer partials;  // [partial_count()]

  int64_t total() const { return (slices - 1) * size + last_size; }
  int partial_count() const {
    return static_cast<int>(std::min<int64_t>(ceil_div<int64_t>(total(), kRun), kMostPartials));
  }

  Traffic traffic() const { return {total()}; }
};

// The kernels that change the optimizer's state can keep a checksum of it up to date. Unless
// `changes` is null, they add to it the change in the sum of the state's 32-bit words, modulo 2^32.
// `changes` needs one word for every kElementsForChange elements.
inline constexpr int kElementsForChange = 128;

// Loshchilov and Hutter, 2019, with PyTorch's arithmetic.
struct AdamW {
  Pointer gradient, master, momentum, variance;  // wide
  Pointer weights;  // The master weights, rounded. It may alias `master`.
  int64_t count;
  double gradient_scale, learning_rate, beta1, beta2, epsilon, weight_decay;
  int64_t update;  // The number of this update, counted from 1.
  uint32_t* changes = nullptr;

  Traffic traffic() const { return {count, 7 * count}; }
};

// Where tensors lie in a flat buffer, in rows of kRow elements.
struct FlatTensors {
  static constexpr int kRow = 128;
  Pointer first_rows;  // int32 [count + 1]
  int count;

  HEADROOM_PORTABLE int owner_of(int64_t row) const {
    int tensor = 0;
    for (int end = count; end - tensor > 1;) {
      const int middle = (tensor + end) / 2;
      (first_rows.as<int32_t>()[middle] <= row ? tensor : end) = middle;
    }
    return tensor;
  }
};

// Sums the squares of each tensor's elements within [first, first + count). Both `first` and
// `count` must be multiples of kRow.
struct SquaresByTensor {
  FlatTensors tensors;
  Pointer values;  // From element `first` of the flat buffer on.
  int64_t first, count;
  Pointer partials;  // [tensors, kRow], added to

  Traffic traffic() const { return {count}; }
};

// Updates the moving average of each tensor's squared norm, which is scale^2 times the sum of its
// partials. A mean that is still 0 is set to that value.
struct FollowNorms {
  Pointer partials, means;
  int count;
  double scale, beta;

  Traffic traffic() const { return {area(count, FlatTensors::kRow)}; }
};

// Ginsburg et al., 2019, with NeMo's arithmetic. The buffers begin at element `first` of the flat
// ones.
struct NovoGrad {
  FlatTensors tensors;
  Pointer means;                       // wide [tensors]
  Pointer gradient, master, momentum;  // wide
  Pointer weights;
  int64_t first, count;
  double gradient_scale, learning_rate, beta1, epsilon, weight_decay;
  uint32_t* changes = nullptr;

  Traffic traffic() const { return {count, 5 * count}; }
};

// The sums of g^2, of g w and of w^2, for gradients g and weights w. The buffers begin at element
// `first` of the flat ones.
struct ProductsByTensor {
  static constexpr int kSums = 3;
  FlatTensors tensors;
  Pointer gradient, master;
  int64_t first, count;
  Pointer partials;  // [tensors, kSums, kRow], added to

  Traffic traffic() const { return {2 * count}; }
};

struct SumPartials {
  Pointer partials;  // [count, kRow]
  float* sums;
  int count;

  Traffic traffic() const { return {area(count, FlatTensors::kRow)}; }
};

// The elementwise part of ScaledAdam (Yao et al., 2024), with icefall's arithmetic. The buffers
// begin at element `first` of the flat ones.
struct ScaledAdam {
  struct Step {
    float size;    // The size of Adam's step, as a multiple of the learning rate.
    float growth;  // This multiple of the weights is added to the step.
    float limit;   // The largest magnitude that a weight may have.
  };
  FlatTensors tensors;
  const Step* steps;                             // [tensors]
  Pointer gradient, master, momentum, variance;  // wide
  Pointer weights;
  int64_t first, count;
  double gradient_scale, learning_rate, beta1, beta2, epsilon;
  int64_t update;  // The number of this update, counted from 1.
  uint32_t* changes = nullptr;

  Traffic traffic() const { return {count, 7 * count}; }
};

// average += share * (value - average)
struct MoveAverage {
  Pointer average, values;
  int64_t count;
  double share;
  uint32_t* changes = nullptr;

  Traffic traffic() const { return {3 * count}; }
};

// Swaps the master and its average, and rounds the new master into the weights.
struct SwapAverage {
  Pointer average, master;  // wide
  Pointer weights;
  int64_t count;
};

// value += momentum * (sum / weight - value), wherever that is finite.
struct UpdateRunningStatistics {
  Pointer values;
  Pointer tallies;  // [count, 2]: sum and weight
  int64_t count;
  float momentum;

  Traffic traffic() const { return {4 * count}; }
};

}  // namespace headroom::kernels
