#include "tests/unit/graph/random_network.h"

#include "ops/attention/attention.h"
#include "ops/conv/convolution.h"
#include "ops/nn/gelu.h"
#include "ops/nn/linear.h"
#include "ops/nn/normalization.h"
#include "ops/nn/pointwise.h"

namespace headroom::graph {
namespace {

Tensor subsample(ops::Stage& stage) {
  constexpr int kBins = 4;  // Two strides of 2 leave one of them.
  const Tensor features = stage.input({stage.frames, kBins}, false);
  const auto filters = [&] { return stage.parameter({stage.width, 1, 3, 3}); };
  const Parameter first = filters(), first_bias = stage.parameter({stage.width});
  const Parameter second = filters(), second_bias = stage.parameter({stage.width});
  return ops::flatten_by_channel(
      ops::depthwise_conv2d(ops::stem_conv2d(features, first, first_bias), second, second_bias));
}

}  // namespace

Tensor random_network(ops::Stage& stage, RandomKey key) {
  uint32_t counter = 0;
  const auto below = [&](size_t limit) { return key.below(limit, counter++); };
  const auto linear = [&](Tensor x, int outputs) {
    const Parameter weight = stage.parameter({outputs, stage.width});
    return ops::linear(x, weight, below(4) == 0 ? Parameter{} : stage.parameter({outputs}));
  };
  std::vector<Tensor> tensors = {below(2) == 0 ? stage.input(stage.width) : subsample(stage)};
  const auto any = [&] { return tensors[below(tensors.size())]; };
  const auto norm = [&](Tensor x) {
    const Parameter weight = stage.parameter({stage.width});
    return ops::layer_norm(x, weight, stage.parameter({stage.width}));
  };
  const auto convolve = [&](Tensor x) {
    const Parameter weight = stage.parameter({stage.width, 1, 3});
    const Tensor y = ops::depthwise_conv1d(x, weight, stage.parameter({stage.width}));
    return below(2) == 0 ? y : ops::batch_norm(y, stage.batch_norm_state(), false);
  };
  const auto attend = [&](Tensor x) {
    const auto [q, k, v] = ops::split_heads(x, stage.width % 2 == 0 ? 2 : 1);
    return ops::attention(q, k, v, {}, {}, {.dropout = 0.1});
  };
  const auto any_op = [&](Tensor x) {
    switch (below(12)) {
      case 0: return linear(x, stage.width);
      case 1: return ops::activate(x, ops::Activation::kTanh);
      case 2: return ops::activate(x, ops::Activation::kSilu);
      case 3: return ops::gelu(below(2) == 0 ? norm(x) : x);
      case 4: return ops::glu(linear(x, 2 * stage.width));
      case 5: return ops::batch_norm(x, stage.batch_norm_state(), false);
      case 6: return ops::dropout(x, 0.1, below(2) == 0 ? 1 : 0.5);
      case 7: return norm(ops::residual(any(), x));
      case 8: return convolve(ops::glu(linear(x, 2 * stage.width)));
      case 9: return attend(linear(x, 3 * stage.width));
      default: return ops::residual(any(), x);
    }
  };
  for (int block = 0; block < 4; ++block) {
    const Graph::Scope scope(stage.graph, std::to_string(block), true);
    for (int op = 0; op < 8; ++op)
      tensors.push_back(any_op(below(5) == 0 ? any() : tensors.back()));
  }
  Tensor sum = tensors.back();
  for (size_t i = 0; i + 1 < tensors.size(); i += 7) sum = ops::residual(tensors[i], sum);
  return sum;
}

}  // namespace headroom::graph
