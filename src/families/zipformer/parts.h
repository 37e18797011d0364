#pragma once

#include "families/zipformer/config.h"
#include "families/zipformer/ramps.h"
#include "nn/layers.h"
#include "ops/nn/gradient_modifiers.h"
#include "ops/nn/limited.h"

// What Zipformer's front end, layers and stacks have in common. The numbers here and in those files
// are the ones of icefall's LibriSpeech recipe.
namespace headroom::zipformer {

using graph::Initializer;
using graph::Parameter;
using graph::Tensor;

inline Ramp dropout_rate(const Ramps& ramps) { return ramps.through({{0, 0.3}, {20000, 0.1}}); }

// The share of the steps on which a balancer acts, unless it has a chance of its own.
inline Ramp usual_balancer_chance(const Ramps& ramps) {
  return ramps.through({{0, 0.5}, {8000, 0.125}});
}

// For the input of SwooshL.
inline ops::Balancing hidden_balancing(const Ramps& ramps) {
  return {.least_positive = 0.3,
          .most_positive = 1,
          .least_size = 0.75,
          .most_size = 5,
          .chance = usual_balancer_chance(ramps)};
}

// The whitening limit is relaxed from `first_limit` to `last_limit` during training. See
// ops::Whitening for `strength` and `parts`.
struct WhiteningSchedule {
  double first_limit, last_limit;
  double strength = 0.01;
  int parts = 1;
};

inline Tensor whiten(Tensor x, const Ramps& ramps, const WhiteningSchedule& schedule,
                     ops::ColumnRange columns = {}) {
  return ops::whiten(
      x,
      {.limit = ramps.through({{0, schedule.first_limit}, {20000, schedule.last_limit}}),
       .chance = ramps.constant(0.25),
       .strength = schedule.strength,
       .parts = schedule.parts},
      columns);
}

// The share of the steps on which a parameter is pushed back within its limits.
inline constexpr double kLimitChance = 0.6;

struct BiasNorm {
  Parameter bias, log_scale;

  BiasNorm(const nn::Module& module, int width)
      : bias(module.parameter("bias", {width}, Initializer::normal(1e-4F))),
        log_scale(module.parameter("log_scale", {1}, Initializer::constant(1))) {}
  Tensor operator()(Tensor x, const Ramps& ramps) const {
    return ops::bias_norm(x, bias, log_scale,
                          {.low = -1.5, .high = 1.5, .chance = ramps.constant(kLimitChance)});
  }
};

// Mixes a module's input and output, channel by channel. Early in training the mix is pushed
// towards the output, so that the module has to learn.
struct Bypass {
  Parameter share;

  Bypass(const nn::Module& module, int width)
      : share(module.parameter("bypass_scale", {width}, Initializer::constant(0.5F))) {}
  Tensor operator()(Tensor before, Tensor after, const Ramps& ramps, Tensor kept = {}) const {
    return ops::bypass(before, after, share,
                       {.low = ramps.through({{0, 0.9}, {20000, 0.2}}),
                        .high = 1,
                        .chance = ramps.constant(kLimitChance)},
                       kept);
  }
};

}  // namespace headroom::zipformer
