#pragma once

#include "nn/layers.h"
#include "ops/nn/gradient_modifiers.h"
#include "ops/nn/limited.h"

// What Zipformer's front end, layers and stacks have in common. The numbers here and in those files
// are the ones of icefall's LibriSpeech recipe.
namespace headroom::nn::zipformer {

inline ops::Ramp dropout_rate(const Pace& pace) { return pace({{0, 0.3}, {20000, 0.1}}); }

inline ops::Ramp usual_balancer_chance(const Pace& pace) { return pace({{0, 0.5}, {8000, 0.125}}); }

// For the input of SwooshL.
inline ops::Balancing hidden_balancing(const Pace& pace) {
  return {0.3, 1, 0.75, 5, usual_balancer_chance(pace)};
}

// With a limit that goes from `first` to `last`.
inline ops::Whitening whitening(const Pace& pace, double first, double last, double strength = 0.01,
                                int parts = 1) {
  return {pace({{0, first}, {20000, last}}), pace(0.25), strength, parts};
}

inline constexpr double kLimitChance = 0.6;

struct BiasNorm {
  Parameter bias, log_scale;

  BiasNorm(const Module& module, int width)
      : bias(module.parameter("bias", {width}, Initializer::normal(1e-4F))),
        log_scale(module.parameter("log_scale", {1}, Initializer::constant(1))) {}
  Tensor operator()(Tensor x, const Pace& pace) const {
    return ops::bias_norm(x, bias, log_scale, {-1.5, 1.5, pace(kLimitChance)});
  }
};

// Early in training it is pushed towards `after`, so that what it goes round has to learn.
struct Bypass {
  Parameter share;

  Bypass(const Module& module, int width)
      : share(module.parameter("bypass_scale", {width}, Initializer::constant(0.5F))) {}
  Tensor operator()(Tensor before, Tensor after, const Pace& pace, Tensor kept = {}) const {
    return ops::bypass(before, after, share,
                       {pace({{0, 0.9}, {20000, 0.2}}), 1, pace(kLimitChance)}, kept);
  }
};

}  // namespace headroom::nn::zipformer
