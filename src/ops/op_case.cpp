#include "ops/op_case.h"

namespace headroom::ops {

Tensor Stage::input(graph::Shape shape, bool has_gradient) {
  return inputs.emplace_back(graph.output(graph.input(shape, has_gradient)));
}

Parameter Stage::parameter(std::vector<int64_t> shape) {
  return parameters.add(std::to_string(parameters.parameters().size()), std::move(shape), {});
}

BatchNormState Stage::batch_norm_state() {
  return {parameter({width}), parameter({width}), parameters.add_statistic("mean", width, 0.25F),
          parameters.add_statistic("variance", width, 0.5F)};
}

}  // namespace headroom::ops
