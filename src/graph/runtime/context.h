#pragma once

#include "graph/runtime/carried.h"
#include "graph/runtime/layout.h"
#include "graph/runtime/model_state.h"

namespace headroom::graph {

// The step of training that an execution is part of, or the chunk of some streams.
struct Step {
  int64_t number = 1;
  // The objectives' weights already include this factor. An op that adds a penalty of its own must
  // apply it too.
  double loss_scale = 1;
  const Carried* carried = nullptr;  // Only for streams.
};

// What an op sees while one of its passes runs. Asking for a tensor that it did not declare for
// this pass throws.
class Context {
 public:
  Context(const ModelState& state, const Layout& layout, Pointer arena, int instruction,
          RandomKey step_key, Step step);

  Device& device() const { return state_.device(); }
  const Sizes& sizes() const { return layout_.sizes(); }
  DType type() const { return state_.type(); }
  const Step& step() const { return step_; }
  Carver& workspace() { return workspace_; }
  // This op's part of Step::carried, and the number of streams that it was measured for.
  Carver carried() const { return step_.carried->of_node(instruction_.node); }
  int streams() const { return step_.carried->streams(); }

  template <class Kernel>
  void run(const Kernel& kernel) const {
    device().run(type(), kernel);
  }
  // Returns false, having done nothing, unless an override takes the launch.
  template <class Kernel>
  bool run_override(const Kernel& kernel) const {
    return device().run_override(type(), kernel);
  }
  void multiply(Matmul product) const;
  // The same, but never in TF32.
  void multiply_exactly(const Matmul& product) const;

  // These return a null matrix for an absent tensor or parameter, and for the gradient of a tensor
  // that depends on no parameter. A gradient that is unneeded only because of freezing is scratch
  // memory.
  Matrix value(const Tensor& tensor);
  Matrix gradient(const Tensor& tensor);
  Matrix value(const Parameter& parameter) const;
  Matrix gradient(const Parameter& parameter) const;
  // Whether the op must add to this input's gradient.
  bool accumulates(const Tensor& tensor) const;
  // The same for the parameter that the node `overwrites`. Ask once in each backward pass.
  bool accumulates(const Parameter& parameter) const { return !state_.take_stale(parameter); }
  bool has_backward_pass() const { return layout_.program().options().backward; }

  Pointer value(const Statistic& statistic) const { return state_.statistics(statistic.offset); }
  Pointer tally(const Statistic& statistic) const { return state_.tallies(statistic.offset); }

  int rows(const Tensor& tensor) const { return static_cast<int>(tensor.shape.rows(sizes())); }
  const int32_t* integers(const Tensor& tensor) { return value(tensor).data.as<int32_t>(); }
  const int32_t* offsets(Axis axis) const;
  kernels::Ragged ragged(Axis axis) const;

  // This op's own random numbers: for each utterance, and for the step as a whole.
  kernels::Dropout dropout(double rate) const;
  RandomKey step_key() const { return step_key_.derive(node().site); }
  // The draw is the same for every op and on every rank.
  const kernels::AttentionMask& mask(const MaskChoice& choice) const {
    return choice.at(step_key_.uniform(0));
  }

  Pointer bound(const Binding& binding);
  // The offset of the end of the highest memory that the op has used.
  int64_t high_water() const;

 private:
  const Node& node() const;
  const Binding* find(const Tensor& tensor, bool is_gradient) const;
  Matrix matrix(const Tensor& tensor, const Binding* binding);

  const ModelState& state_;
  const Layout& layout_;
  Pointer arena_;
  const Instruction& instruction_;
  RandomKey step_key_;
  Step step_;
  Extent workspace_extent_;
  Carver workspace_;
  Pointer unwanted_gradients_;
  int64_t high_water_ = 0;
};

}  // namespace headroom::graph
