#include "ops/nn/normalization.h"

#include "graph/runtime/context.h"
#include "kernels/nn/batch_norm.h"
#include "kernels/nn/layer_norm.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Element;
using graph::Graph;
using graph::Node;

constexpr float kEpsilon = 1e-5F;

class LayerNorm final : public graph::Op {
 public:
  explicit LayerNorm(Node& node)
      : x_(node.input("x", {.reads = true, .accumulates = true})),
        weight_(node.parameter("weight")),
        bias_(node.parameter("bias")),
        y_(node.result(x_.shape)),
        moments_(node.saved({x_.axis(), 2, x_.shape.fold, Element::kWide})) {
    node.require(weight_.size == x_.width(), "the weight does not match the input's width");
  }

  void forward(Context& c) const override {
    c.run(kernels::LayerNormForward{.x = c.value(x_).data,
                                    .weight = c.value(weight_).data,
                                    .bias = c.value(bias_).data,
                                    .y = c.value(y_).data,
                                    .moments = c.value(moments_).data,
                                    .rows = c.rows(x_),
                                    .width = x_.width(),
                                    .epsilon = kEpsilon});
  }

  void backward(Context& c) const override {
    c.run(kernels::LayerNormBackward{.x = c.value(x_).data,
                                     .weight = c.value(weight_).data,
                                     .moments = c.value(moments_).data,
                                     .dy = c.gradient(y_).data,
                                     .dx = c.gradient(x_).data,
                                     .dweight = c.gradient(weight_).data,
                                     .dbias = c.gradient(bias_).data,
                                     .rows = c.rows(x_),
                                     .width = x_.width(),
                                     .accumulate = c.accumulates(x_)});
  }

 private:
  Tensor x_;
  Parameter weight_, bias_;
  Tensor y_, moments_;
};

// Without running statistics, each utterance is a group of its own.
class BatchNorm final : public graph::Op {
 public:
  explicit BatchNorm(Node& node)
      : x_(node.input("x", {.reads = true})),
        state_{node.parameter("weight"), node.parameter("bias"), node.get<graph::Statistic>("mean"),
               node.get<graph::Statistic>("variance"),
               static_cast<float>(node.get<double>("epsilon"))},
        y_(node.result(x_.shape)),
        moments_(node.saved(
            {is_running() ? Graph::groups() : Graph::utterances(), x_.width(), 3, Element::kWide})),
        frozen_((node.get<bool>("frozen") || state_.weight.frozen()) && is_running()),
        silu_(node.get<bool>("silu")) {
    node.require(state_.weight.size == x_.width() && x_.shape.fold == 1,
                 "the weight does not match the input's width");
  }

  void measure_workspace(Carver& memory, const graph::Sizes& sizes,
                         graph::Pass pass) const override {
    if (pass == graph::Pass::kBackward) take_sums(memory, sizes);
  }

  void forward(Context& c) const override {
    c.run(kernels::BatchNormForward{norm(c), c.value(y_).data, c.value(state_.mean),
                                    c.value(state_.variance)});
  }

  void backward(Context& c) const override {
    c.run(kernels::BatchNormBackward{.norm = norm(c),
                                     .dy = c.gradient(y_).data,
                                     .dx = c.gradient(x_).data,
                                     .dweight = c.gradient(state_.weight).data,
                                     .dbias = c.gradient(state_.bias).data,
                                     .mean_tally = is_running() ? c.tally(state_.mean) : Pointer{},
                                     .variance_tally = c.tally(state_.variance),
                                     .sums = take_sums(c.workspace(), c.sizes())});
  }

 private:
  bool is_running() const { return state_.mean.size > 0; }

  Pointer take_sums(Carver& memory, const graph::Sizes& sizes) const {
    return memory.take(2 * sizes.total(moments_.axis()) * x_.width(), wide(sizes.type()));
  }

  kernels::BatchNorm norm(Context& c) const {
    return {.frames = c.ragged(x_.axis()),
            .groups = c.ragged(is_running() ? Graph::group_members() : Graph::utterances()),
            .width = x_.width(),
            .epsilon = state_.epsilon,
            .frozen = frozen_,
            .silu = silu_,
            .x = c.value(x_).data,
            .weight = c.value(state_.weight).data,
            .bias = c.value(state_.bias).data,
            .moments = c.value(moments_).data};
  }

  Tensor x_;
  BatchNormState state_;
  Tensor y_, moments_;
  bool frozen_, silu_;
};

Tensor add_batch_norm(const char* kind, Tensor x, const BatchNormState& state, bool frozen) {
  return x.graph->add<BatchNorm>(kind, {{"x", x},
                                        {"weight", state.weight},
                                        {"bias", state.bias},
                                        {"mean", state.mean},
                                        {"variance", state.variance},
                                        {"epsilon", state.epsilon},
                                        {"frozen", frozen},
                                        {"silu", false}});
}

}  // namespace

Tensor layer_norm(Tensor x, Parameter weight, Parameter bias) {
  return x.graph->add<LayerNorm>("layer norm", {{"x", x}, {"weight", weight}, {"bias", bias}});
}

Tensor batch_norm(Tensor x, const BatchNormState& state, bool frozen) {
  return add_batch_norm("batch norm", x, state, frozen);
}

Tensor instance_norm(Tensor x, Parameter weight, Parameter bias) {
  return add_batch_norm("instance norm", x, {weight, bias}, false);
}

}  // namespace headroom::ops
