#pragma once

#include <cmath>
#include <vector>

#include "optim/optimizer.h"

namespace headroom::selftest {

// The optimizers by their definitions, in plain loops and float64.
class PlainOptimizer {
 public:
  struct Tensor {
    std::vector<double> weights;
    double rate;
    int held = 0;  // The number of initial updates that leave it unchanged.
    std::vector<double> gradient = std::vector<double>(weights.size());
    std::vector<double> momentum = gradient, variance = gradient;
    // The rest is ScaledAdam's state.
    double rms = 0, slope_variance = 0;
    std::vector<double> slopes;
  };

  explicit PlainOptimizer(optim::OptimizerConfig config) : config_(std::move(config)) {}

  std::vector<Tensor> tensors;

  // The sum of the squares of the gradients that the next update will use.
  double squares() const;
  void update(double scale);

 private:
  double median_clipping(double scale);
  void adamw(Tensor& tensor, int number) const;
  void novograd(Tensor& tensor, int number) const;
  void scaled_adam(Tensor& tensor, int number) const;

  optim::OptimizerConfig config_;
  int done_ = 0;
  std::vector<double> norms_;
  double threshold_ = HUGE_VAL;
};

}  // namespace headroom::selftest
