#pragma once

#include <cmath>
#include <type_traits>

#include "kernels/fp16.h"
#include "kernels/types.h"

namespace headroom::kernels {

template <class T>
using Wide = std::conditional_t<std::is_same_v<const T, const double>, double, float>;

struct IndexRange {
  int first, end;
};

template <class Number>
HEADROOM_PORTABLE Number smaller(Number a, Number b) {
  return b < a ? b : a;
}
template <class Number>
HEADROOM_PORTABLE Number larger(Number a, Number b) {
  return b > a ? b : a;
}

HEADROOM_PORTABLE double exp_of(double x) { return exp(x); }

// The host uses a polynomial, since a call to libm would stop a loop from vectorising. It is
// accurate to 3e-7, gives 0 below -87, and saturates above 88. NaN stays NaN.
HEADROOM_PORTABLE float exp_of(float x) {
#ifdef __CUDA_ARCH__
  // __expf would spend three more instructions on results that the host also rounds to 0.
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.44269504F));
  return x;
#else
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  const float bounded = smaller(larger(x, -87.0F), 88.0F);
  const float shifted = bounded * 1.44269504F + kRounder;
  const float power = shifted - kRounder;
  const float r = bounded - power * 0.693359375F + power * 2.12194440e-4F;
  const float series =
      1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r * (1.0F / 24 + r * (1.0F / 120 + r / 720)))));
  const auto scale = same_bits<float>((same_bits<uint32_t>(shifted) + 127U) << 23);
  return x < -87.0F ? 0.0F : series * scale;
#endif
}

HEADROOM_PORTABLE double log_of(double x) { return log(x); }
HEADROOM_PORTABLE float log_of(float x) { return logf(x); }
HEADROOM_PORTABLE double sqrt_of(double x) { return sqrt(x); }
HEADROOM_PORTABLE float sqrt_of(float x) { return sqrtf(x); }

HEADROOM_PORTABLE double reciprocal(double x) { return 1 / x; }

// Exact division on a GPU is a slow subroutine. The fast division used here is accurate to 2 ulp,
// and gives 0 for x of 2^126 or more.
HEADROOM_PORTABLE float reciprocal(float x) {
#ifdef __CUDA_ARCH__
  return __fdividef(1, x);
#else
  return 1 / x;
#endif
}

template <class W>
HEADROOM_PORTABLE W sigmoid(W x) {
  return reciprocal(1 + exp_of(-x));
}

template <class W>
HEADROOM_PORTABLE W tanh_of(W x) {
  return 2 * sigmoid(2 * x) - 1;
}

template <Activation kind>
struct ActivationFunction {
  template <class W>
  HEADROOM_PORTABLE W value(W x) const {
    if constexpr (kind == Activation::kRelu) x = larger(x, W{0});
    if constexpr (kind == Activation::kSilu) x *= sigmoid(x);
    if constexpr (kind == Activation::kTanh) x = tanh_of(x);
    return x;
  }
  template <class W>
  HEADROOM_PORTABLE W slope(W x) const {
    W result = 1;
    if constexpr (kind == Activation::kRelu) result = x > 0 ? 1 : 0;
    if constexpr (kind == Activation::kSilu) {
      const W open = sigmoid(x);
      result = open * (1 + x * (1 - open));
    }
    if constexpr (kind == Activation::kTanh) {
      const W y = tanh_of(x);
      result = 1 - y * y;
    }
    return result;
  }
};

// Calls `use` with the ActivationFunction for `kind`. The switch is outside the loop that `use`
// runs, so that the loop has no branch.
template <class Use>
HEADROOM_PORTABLE void with_activation(Activation kind, const Use& use) {
  switch (kind) {
    case Activation::kIdentity: return use(ActivationFunction<Activation::kIdentity>{});
    case Activation::kRelu: return use(ActivationFunction<Activation::kRelu>{});
    case Activation::kSilu: return use(ActivationFunction<Activation::kSilu>{});
    case Activation::kTanh: return use(ActivationFunction<Activation::kTanh>{});
  }
}

inline constexpr double kImpossible = -HUGE_VAL;  // The logarithm of 0.

// Accumulates the logarithm of a sum of probabilities that are given as logarithms. Along a long
// lattice the logarithms reach 1e5, where a float resolves only 0.01, so they are doubles. Their
// differences are small, so exp and log run in W, and GPUs with slow doubles lose little time.
template <class W>
class LogSum {
 public:
  HEADROOM_PORTABLE void add(double term) {
    if (term > largest_) {
      sum_ = sum_ * exp_of(static_cast<W>(largest_ - term)) + 1;
      largest_ = term;
    } else if (term != kImpossible) {
      sum_ += exp_of(static_cast<W>(term - largest_));
    }
  }
  HEADROOM_PORTABLE double value() const { return largest_ + log_of(sum_); }

 private:
  double largest_ = kImpossible;
  W sum_ = 0;
};

// Several sums that are taken together.
template <class W, int count>
struct Sums {
  using Value = W;
  static constexpr int kCount = count;
  W of[count];
};

}  // namespace headroom::kernels
