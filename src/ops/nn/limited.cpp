#include "ops/nn/limited.h"

#include <cmath>

#include "kernels/nn/bias_norm.h"
#include "kernels/nn/bypass.h"
#include "ops/nn/chance.h"
#include "ops/nn/grouping.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Node;
using graph::Pass;
using graph::Sizes;

kernels::LimitedGradient limited_gradient(Context& c, const Parameter& parameter,
                                          const Limits& limits) {
  const bool applies = happens(c, limits.chance);
  return {take_by_group(c.workspace(), c.sizes(), parameter.size), c.gradient(parameter).data,
          applies ? now(c, limits.low) : -HUGE_VALF, applies ? now(c, limits.high) : HUGE_VALF};
}

class BiasNorm final : public graph::Op {
 public:
  BiasNorm(Node& node, Tensor x, Parameter bias, Parameter log_scale, Limits limits)
      : x_(node.input(x, {.reads = true})),
        bias_(node.use(bias)),
        log_scale_(node.use(log_scale)),
        y_(node.result(x.shape)),
        inverse_rms_(node.saved({x.axis(), 1, x.shape.fold, graph::Element::kWide})),
        limits_(std::move(limits)) {
    node.require(bias.size == x.width() && log_scale.size == 1, "a parameter has the wrong size");
  }

  void measure_workspace(Carver& memory, const Sizes& sizes, Pass pass) const override {
    if (pass == Pass::kForward) return;
    take_by_group(memory, sizes, 1);
    memory.take_bytes(inverse_rms_.shape.bytes(sizes));
  }

  void forward(Context& c) const override {
    c.run(kernels::BiasNormForward{norm(c), c.value(y_).data});
  }

  void backward(Context& c) const override {
    c.run(kernels::BiasNormBackward{norm(c), c.gradient(y_).data, c.gradient(x_).data,
                                    c.gradient(bias_).data,
                                    limited_gradient(c, log_scale_, limits_),
                                    c.workspace().take_bytes(inverse_rms_.shape.bytes(c.sizes()))});
  }

 private:
  kernels::BiasNorm norm(Context& c) const {
    return {grouped_rows(c, x_),      x_.width(),
            c.value(x_).data,         c.value(bias_).data,
            c.value(log_scale_).data, c.value(inverse_rms_).data};
  }

  Tensor x_;
  Parameter bias_, log_scale_;
  Tensor y_, inverse_rms_;
  Limits limits_;
};

class Bypass final : public graph::Op {
 public:
  Bypass(Node& node, Tensor before, Tensor after, Parameter share, Limits limits, Tensor kept)
      : before_(node.input(before, {.reads = true, .accumulates = true})),
        after_(node.input(after, {.reads = true})),
        kept_(node.input(kept, {.reads = true})),
        share_(node.use(share)),
        y_(node.result(before.shape)),
        limits_(std::move(limits)) {
    node.require(before.shape == after.shape && share.size == before.width(), "the shapes differ");
  }

  void measure_workspace(Carver& memory, const Sizes& sizes, Pass pass) const override {
    if (pass == Pass::kBackward) take_by_group(memory, sizes, share_.size);
  }

  void forward(Context& c) const override {
    c.run(kernels::BypassForward{mix(c), c.value(y_).data});
  }

  void backward(Context& c) const override {
    c.run(kernels::BypassBackward{mix(c), c.gradient(y_).data, c.gradient(before_).data,
                                  c.gradient(after_).data, c.accumulates(before_),
                                  limited_gradient(c, share_, limits_)});
  }

 private:
  kernels::Bypass mix(Context& c) const {
    return {grouped_rows(c, y_),  y_.width(),           c.value(before_).data,
            c.value(after_).data, c.value(share_).data, c.value(kept_).data};
  }

  Tensor before_, after_, kept_;
  Parameter share_;
  Tensor y_;
  Limits limits_;
};

}  // namespace

Tensor bias_norm(Tensor x, Parameter bias, Parameter log_scale, const Limits& limits) {
  return x.graph->add<BiasNorm>("bias norm", x, bias, log_scale, limits);
}

Tensor bypass(Tensor before, Tensor after, Parameter share, const Limits& limits, Tensor kept) {
  return before.graph->add<Bypass>("bypass", before, after, share, limits, kept);
}

}  // namespace headroom::ops
