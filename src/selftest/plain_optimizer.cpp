#include "selftest/plain_optimizer.h"

#include <algorithm>
#include <numeric>

namespace headroom::selftest {
namespace {

using Kind = optim::OptimizerConfig::Kind;

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

double rms_of(const std::vector<double>& values) {
  return std::sqrt(dot(values, values) / static_cast<double>(values.size()));
}

}  // namespace

double PlainOptimizer::squares() const {
  double sum = 0;
  for (const Tensor& t : tensors) sum += done_ >= t.held ? dot(t.gradient, t.gradient) : 0;
  return sum;
}

void PlainOptimizer::update(double scale) {
  if (config_.clip_norm > 0) scale = std::min(scale, config_.clip_norm / std::sqrt(squares()));
  if (config_.kind == Kind::kScaledAdam) scale *= median_clipping(scale);
  ++done_;
  for (Tensor& tensor : tensors) {
    if (done_ <= tensor.held) continue;
    for (double& g : tensor.gradient) g *= scale;
    if (config_.kind == Kind::kAdamW) adamw(tensor, done_ - tensor.held);
    if (config_.kind == Kind::kNovoGrad) novograd(tensor, done_ - tensor.held);
    if (config_.kind == Kind::kScaledAdam) scaled_adam(tensor, done_ - tensor.held);
  }
}

double PlainOptimizer::median_clipping(double scale) {
  double sum = 0;
  for (Tensor& t : tensors) {
    if (done_ == t.held) t.rms = rms_of(t.weights);
    if (done_ >= t.held)
      sum += std::pow(t.weights.size() == 1 ? 0.1 : t.rms, 2) * dot(t.gradient, t.gradient);
  }
  if (done_ == 0) return 1;
  const double norm = norms_.emplace_back(scale * std::sqrt(sum));
  if (done_ == 10 || done_ == 20 || done_ == 40 || done_ % 100 == 0) {
    std::vector<double> recent(norms_.end() - std::min(done_, 100), norms_.end());
    std::sort(recent.begin(), recent.end());
    threshold_ = config_.clipping_scale * recent[recent.size() / 4 * 2] * (done_ < 100 ? 2 : 1);
  }
  return std::min(1.0, threshold_ / norm);
}

void PlainOptimizer::adamw(Tensor& t, int number) const {
  const optim::OptimizerConfig& c = config_;
  for (size_t i = 0; i < t.weights.size(); ++i) {
    const double g = t.gradient[i];
    t.momentum[i] = c.beta1 * t.momentum[i] + (1 - c.beta1) * g;
    t.variance[i] = c.beta2 * t.variance[i] + (1 - c.beta2) * g * g;
    t.weights[i] -= t.rate * c.weight_decay * t.weights[i] +
                    t.rate * t.momentum[i] / (1 - std::pow(c.beta1, number)) /
                        (std::sqrt(t.variance[i] / (1 - std::pow(c.beta2, number))) + c.epsilon);
  }
}

void PlainOptimizer::novograd(Tensor& t, int number) const {
  const optim::OptimizerConfig& c = config_;
  const double norm = dot(t.gradient, t.gradient);
  for (size_t i = 0; i < t.weights.size(); ++i) {
    t.variance[i] = number == 1 ? norm : c.beta2 * t.variance[i] + (1 - c.beta2) * norm;
    t.momentum[i] = c.beta1 * t.momentum[i] +
                    t.gradient[i] / (std::sqrt(t.variance[i]) + c.epsilon) +
                    c.weight_decay * t.weights[i];
    t.weights[i] -= t.rate * t.momentum[i];
  }
}

void PlainOptimizer::scaled_adam(Tensor& t, int number) const {
  const optim::OptimizerConfig& c = config_;
  const bool is_scalar = t.weights.size() == 1;
  const double bias = 1 - std::pow(c.beta2, number);
  double growth = 0;
  t.slopes.push_back(dot(t.weights, t.gradient));
  if (t.slopes.size() == 4 && !is_scalar) {
    t.rms = rms_of(t.weights);
    const double beta = std::pow(c.beta2, 4);
    t.slope_variance = beta * t.slope_variance + (1 - beta) * dot(t.slopes, t.slopes) / 4;
    growth = -0.1 * t.rate * std::sqrt(bias) *
             std::accumulate(t.slopes.begin(), t.slopes.end(), 0.0) /
             (std::sqrt(t.slope_variance) + c.epsilon);
    growth = t.rms < 1e-5 ? 0 : std::min(std::clamp(growth, -0.1, 0.1), (3 - t.rms) / t.rms);
    t.slopes.clear();
  }
  const double size = is_scalar ? 0.1 : std::max(t.rms, 1e-5);
  for (size_t i = 0; i < t.weights.size(); ++i) {
    const double g = t.gradient[i];
    t.variance[i] = c.beta2 * t.variance[i] + (1 - c.beta2) * g * g;
    const double adam = g / (std::sqrt(t.variance[i] / (bias < 0.99 ? bias : 1)) + c.epsilon);
    t.momentum[i] =
        c.beta1 * t.momentum[i] + (1 - c.beta1) * (growth * t.weights[i] - t.rate * size * adam);
    t.weights[i] += t.momentum[i];
    if (is_scalar) t.weights[i] = std::clamp(t.weights[i], -10.0, 10.0);
  }
}

}  // namespace headroom::selftest
