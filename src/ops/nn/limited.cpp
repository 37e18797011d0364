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

constexpr auto kLimitsFields = [](Limits& limits, auto visit) {
  visit("low", limits.low);
  visit("high", limits.high);
  visit("limit_chance", limits.chance);
};

kernels::LimitedGradient limited_gradient(Context& c, const Parameter& parameter,
                                          const Limits& limits) {
  const bool applies = happens(c, limits.chance);
  return {take_by_group(c.workspace(), c.sizes(), parameter.size), c.gradient(parameter).data,
          applies ? now(c, limits.low) : -HUGE_VALF, applies ? now(c, limits.high) : HUGE_VALF};
}

class BiasNorm final : public graph::Op {
 public:
  explicit BiasNorm(Node& node)
      : x_(node.input("x", {.reads = true})),
        bias_(node.parameter("bias")),
        log_scale_(node.parameter("log_scale")),
        y_(node.result(x_.shape)),
        inverse_rms_(node.saved({x_.axis(), 1, x_.shape.fold, graph::Element::kWide})),
        limits_(node.arguments.read_fields<Limits>(kLimitsFields)) {
    node.require(bias_.size == x_.width() && log_scale_.size == 1,
                 "a parameter has the wrong size");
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
  explicit Bypass(Node& node)
      : before_(node.input("before", {.reads = true, .accumulates = true})),
        after_(node.input("after", {.reads = true})),
        kept_(node.input("kept", {.reads = true})),
        share_(node.parameter("share")),
        y_(node.result(before_.shape)),
        limits_(node.arguments.read_fields<Limits>(kLimitsFields)) {
    node.require(before_.shape == after_.shape && share_.size == before_.width(),
                 "the shapes differ");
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
  const graph::Arguments arguments = {{"x", x}, {"bias", bias}, {"log_scale", log_scale}};
  return x.graph->add<BiasNorm>("bias norm", arguments.with_fields(limits, kLimitsFields));
}

Tensor bypass(Tensor before, Tensor after, Parameter share, const Limits& limits, Tensor kept) {
  const graph::Arguments arguments = {
      {"before", before}, {"after", after}, {"share", share}, {"kept", kept}};
  return before.graph->add<Bypass>("bypass", arguments.with_fields(limits, kLimitsFields));
}

}  // namespace headroom::ops
