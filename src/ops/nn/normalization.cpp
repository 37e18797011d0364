#include "ops/nn/normalization.h"

#include "graph/runtime/context.h"
#include "kernels/nn/layer_norm.h"
#include "ops/nn/batch_norm_layer.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Element;
using graph::Node;

// The pass fuse_norm_activation gives it the GELU that follows.
class LayerNorm final : public graph::Op {
 public:
  explicit LayerNorm(Node& node)
      : x_(node.input("x", {.reads = true, .accumulates = true})),
        weight_(node.parameter("weight")),
        bias_(node.parameter("bias")),
        y_(node.result(x_.shape)),
        moments_(node.saved({x_.axis(), 2, x_.shape.fold, Element::kWide})),
        gelu_(node.get<bool>("gelu")) {
    node.require(weight_.size == x_.width(), "the weight does not match the input's width");
  }

  void measure_workspace(Carver& memory, const graph::Sizes& sizes,
                         graph::Pass pass) const override {
    if (gelu_ && pass == graph::Pass::kBackward) memory.take_bytes(y_.shape.bytes(sizes));
  }

  void forward(Context& c) const override {
    c.run(kernels::LayerNormForward{.x = c.value(x_).data,
                                    .weight = c.value(weight_).data,
                                    .bias = c.value(bias_).data,
                                    .y = c.value(y_).data,
                                    .moments = c.value(moments_).data,
                                    .rows = c.rows(x_),
                                    .width = x_.width(),
                                    .epsilon = kLayerNormEpsilon,
                                    .gelu = gelu_});
  }

  void backward(Context& c) const override {
    c.run(kernels::LayerNormBackward{.x = c.value(x_).data,
                                     .weight = c.value(weight_).data,
                                     .moments = c.value(moments_).data,
                                     .dy = gelu_ ? gradient_before_gelu(c) : c.gradient(y_).data,
                                     .dx = c.gradient(x_).data,
                                     .dweight = c.gradient(weight_).data,
                                     .dbias = c.gradient(bias_).data,
                                     .rows = c.rows(x_),
                                     .width = x_.width(),
                                     .accumulate = c.accumulates(x_)});
  }

 private:
  Pointer gradient_before_gelu(Context& c) const {
    const Pointer result = c.workspace().take_bytes(y_.shape.bytes(c.sizes()));
    c.run(kernels::LayerNormGeluBackward{c.value(x_).data, c.value(weight_).data,
                                         c.value(bias_).data, c.value(moments_).data,
                                         c.gradient(y_).data, result, c.rows(x_), x_.width()});
    return result;
  }

  Tensor x_;
  Parameter weight_, bias_;
  Tensor y_, moments_;
  bool gelu_;
};

// The result is residual + scale * dropout(x + bias), and the second result is its LayerNorm.
class ResidualAndNorm final : public graph::Op {
 public:
  explicit ResidualAndNorm(Node& node)
      : branch_(node.input("x")),
        residual_(node.input("residual", {.passes = true})),
        branch_bias_(node.parameter("bias")),
        weight_(node.parameter("norm_weight")),
        bias_(node.parameter("norm_bias")),
        sum_(node.result(branch_.shape, {.reads = true})),
        y_(node.second_result()),
        moments_(node.saved({sum_.axis(), 2, 1, Element::kWide})),
        dropout_(node.get<double>("dropout")),
        scale_(static_cast<float>(node.get<double>("scale"))) {}

  void forward(Context& c) const override {
    c.run(kernels::LayerNormForward{.x = c.value(sum_).data,
                                    .weight = c.value(weight_).data,
                                    .bias = c.value(bias_).data,
                                    .y = c.value(y_).data,
                                    .moments = c.value(moments_).data,
                                    .rows = c.rows(sum_),
                                    .width = sum_.width(),
                                    .epsilon = kLayerNormEpsilon,
                                    .f = function(c),
                                    .branch = c.value(branch_).data,
                                    .residual = c.value(residual_).data});
  }

  void backward(Context& c) const override {
    const Pointer dbranch = c.gradient(branch_).data;
    const Pointer dbranch_bias = branch_bias_.frozen() ? Pointer{} : c.gradient(branch_bias_).data;
    if (!c.gradient(y_).data) {
      if (dbranch)
        c.run(kernels::PointwiseBackward{
            function(c), {}, c.gradient(sum_).data, dbranch, dbranch_bias});
      return;
    }
    c.run(kernels::LayerNormBackward{.x = c.value(sum_).data,
                                     .weight = c.value(weight_).data,
                                     .moments = c.value(moments_).data,
                                     .dy = c.gradient(y_).data,
                                     .dx = c.gradient(sum_).data,
                                     .dweight = c.gradient(weight_).data,
                                     .dbias = c.gradient(bias_).data,
                                     .rows = c.rows(sum_),
                                     .width = sum_.width(),
                                     .accumulate = c.accumulates(sum_),
                                     .f = function(c),
                                     .dbranch = dbranch,
                                     .dbranch_bias = dbranch_bias});
  }

 private:
  kernels::Pointwise function(const Context& c) const {
    return {c.ragged(sum_.axis()), sum_.width(), kernels::Activation::kIdentity,
            c.dropout(dropout_),   scale_,       c.value(branch_bias_).data};
  }

  Tensor branch_, residual_;
  Parameter branch_bias_, weight_, bias_;
  Tensor sum_, y_, moments_;
  double dropout_;
  float scale_;
};

class BatchNorm final : public graph::Op {
 public:
  explicit BatchNorm(Node& node)
      : x_(node.input("x", {.reads = true})), layer_(node, x_.shape), y_(node.result(x_.shape)) {
    layer_.save_moments(node);
  }

  void measure_workspace(Carver& memory, const graph::Sizes& sizes,
                         graph::Pass pass) const override {
    if (pass == graph::Pass::kBackward) layer_.take_sums(memory, sizes);
  }

  void forward(Context& c) const override {
    c.run(layer_.forward(c, c.value(x_).data, c.value(y_).data));
  }
  void backward(Context& c) const override {
    c.run(layer_.backward(c, c.value(x_).data, c.gradient(y_).data, c.gradient(x_).data));
  }

 private:
  Tensor x_;
  BatchNormLayer layer_;
  Tensor y_;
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
  return x.graph->add<LayerNorm>("layer norm",
                                 {{"x", x}, {"weight", weight}, {"bias", bias}, {"gelu", false}});
}

void add_residual_and_norm(const Node& residual, const Node& norm) {
  residual.graph->add<ResidualAndNorm>("residual and layer norm",
                                       {{"x", residual.get<Tensor>("x")},
                                        {"residual", residual.get<Tensor>("residual")},
                                        {"bias", residual.get<Parameter>("bias")},
                                        {"dropout", residual.get<double>("dropout")},
                                        {"scale", residual.get<double>("scale")},
                                        {"norm_weight", norm.get<Parameter>("weight")},
                                        {"norm_bias", norm.get<Parameter>("bias")}});
}

Tensor batch_norm(Tensor x, const BatchNormState& state, bool frozen) {
  return add_batch_norm("batch norm", x, state, frozen);
}

Tensor instance_norm(Tensor x, Parameter weight, Parameter bias) {
  return add_batch_norm("instance norm", x, {weight, bias}, false);
}

}  // namespace headroom::ops
