#pragma once

#include <string>
#include <vector>

#include "graph/ir/graph.h"
#include "nn/config.h"
#include "ops/nn/linear.h"
#include "ops/nn/normalization.h"
#include "ops/nn/pointwise.h"

namespace headroom::nn {

using graph::Initializer;
using graph::Parameter;
using graph::Tensor;

struct Stream;

// How a model is applied. The default is for inference.
struct Mode {
  bool training = false;
  DropoutRates dropout;
  bool frozen_statistics = true;  // BatchNorm uses its running statistics, and leaves them alone.
  // These two are for a family whose regularisation follows a schedule.
  double batch_seconds = 0;
  bool is_fine_tuning = false;
  // These two are for a causal encoder. Without them it takes whole utterances, with its own masks.
  std::optional<Chunking> chunking;
  const Stream* stream = nullptr;
};

// A place in a model's tree of names, where parameters can be added.
class Module {
 public:
  // Without `adapters`, no layer under this module gets one.
  explicit Module(graph::ParameterSet& set, Adapters* adapters = nullptr, std::string name = "")
      : set_(&set), adapters_(adapters), name_(std::move(name)) {}

  Module operator/(const std::string& child) const { return Module(*set_, adapters_, path(child)); }
  Module operator/(int index) const { return *this / std::to_string(index); }
  const std::string& name() const { return name_; }

  Parameter parameter(const std::string& name, std::vector<int64_t> shape,
                      Initializer initializer) const {
    return set_->add(path(name), std::move(shape), initializer);
  }
  graph::Statistic statistic(const std::string& name, int size, float initial) const {
    return set_->add_statistic(path(name), size, initial);
  }

  ops::Adapter adapter(const std::vector<int64_t>& shape) const {
    return adapters_ != nullptr ? adapters_->adapt(*set_, name_, shape) : ops::Adapter{};
  }

 private:
  std::string path(const std::string& child) const {
    return name_.empty() ? child : name_ + "." + child;
  }

  graph::ParameterSet* set_;
  Adapters* adapters_;
  std::string name_;
};

// A weight of `shape`, whose first dimension is the outputs, and an optional bias.
struct Affine {
  Parameter weight, bias;

  explicit Affine(Parameter given) : weight(given) {}
  // With a `scale`, the weight and the bias are initialised as in icefall's ScaledLinear.
  Affine(const Module& module, std::vector<int64_t> shape, bool has_bias = true, float scale = 0) {
    int64_t fan_in = 1;
    for (size_t i = 1; i < shape.size(); ++i) fan_in *= shape[i];
    const int64_t outputs = shape.front();
    Initializer of_weight = Initializer::for_fan_in(fan_in), of_bias = of_weight;
    if (scale > 0) {
      of_weight.scale *= scale;
      of_bias.scale = 0.1F * scale;
    }
    weight = module.parameter("weight", std::move(shape), of_weight);
    if (has_bias) bias = module.parameter("bias", {outputs}, of_bias);
  }
};

// It also serves as a pointwise convolution, whose weight has trailing dimensions of size 1.
struct Linear : Affine {
  ops::Adapter adapter;

  Linear(const Module& module, const std::vector<int64_t>& shape, bool has_bias = true,
         float scale = 0)
      : Affine(module, shape, has_bias, scale), adapter(module.adapter(shape)) {}
  // For a weight that has been added to the module already, and no bias.
  Linear(const Module& module, Parameter given, const std::vector<int64_t>& shape)
      : Affine(given), adapter(module.adapter(shape)) {}

  Tensor operator()(Tensor x) const {
    ops::Adapter used = adapter;
    if (!x.graph->is_training()) used.dropout = 0;
    return ops::linear(x, weight, bias, used);
  }
};

struct LayerNorm {
  Parameter weight, bias;

  LayerNorm(const Module& module, int width)
      : weight(module.parameter("weight", {width}, Initializer::constant(1))),
        bias(module.parameter("bias", {width}, Initializer::constant(0))) {}
  Tensor operator()(Tensor x) const { return ops::layer_norm(x, weight, bias); }
};

}  // namespace headroom::nn
