#pragma once

#include <deque>

#include "formats/tensor_source.h"
#include "graph/ir/graph.h"
#include "interop/onnx/builder.h"

namespace headroom::interop::onnx {

// An axis in ONNX, where utterances are padded to one size. Padding may hold any values, so ops
// that read other frames mask it.
struct Span {
  Value size;
  Value first, end;  // Optional, [batch]: where each utterance's own frames begin and end.
};

// Turns a graph that no pass has fused into nodes of ONNX. A tensor becomes [batch, frames, width],
// or [batch, frames, fold, width] if it is an image. A table that all utterances share has no
// batch.
class Lowering {
 public:
  // The arguments must outlive the model that is built.
  Lowering(Builder& builder, const graph::ParameterSet& parameters,
           const formats::TensorSource& weights)
      : b(builder), parameters_(parameters), weights_(weights) {}

  void bind(const graph::Tensor& input, Value value) { values_[input.id] = std::move(value); }
  void bind(graph::Axis axis, Span span) { spans_[axis.id] = std::move(span); }
  // Adds all the graph's nodes. Its inputs and their axes must be bound.
  void run(const graph::Graph& graph);

  Value operator[](const graph::Tensor& tensor);
  Span span(graph::Axis axis);

  // The rest is for the functions that lower one node.

  Value input(const graph::Node& node, const char* argument) {
    return (*this)[node.get<graph::Tensor>(argument)];
  }
  // Booleans [batch, frames], or absent if the axis has no padding.
  Value own_frames(graph::Axis axis);
  Value without_padding(const Value& x, graph::Axis axis, int rank);

  // A parameter in this shape, or absent if it is.
  Value weight(const graph::Parameter& parameter, Dimensions shape = {-1});
  // The same after a change, which gets a name of its own.
  Value weight(const graph::Parameter& parameter, Dimensions shape, const std::string& suffix,
               std::function<void(std::vector<float>&)> change);
  Value statistic(const graph::Statistic& statistic);

  // The nodes that have state take theirs from the first list and add the new to the second, in the
  // graph's order. Causal attention's state is its earlier keys and values, if it `caches_keys`.
  Value take_state();
  std::deque<Value> states;
  std::vector<Value> new_states;
  bool caches_keys = false;

  std::map<std::string, Value>
      shared;  // Results that several nodes need, under names of their choosing.
  Builder& b;

 private:
  Value stored(const graph::NamedTensor& tensor, Dimensions shape, const std::string& suffix,
               std::function<void(std::vector<float>&)> change);

  const graph::ParameterSet& parameters_;
  const formats::TensorSource& weights_;
  const graph::Graph* graph_ = nullptr;
  std::map<int, Value> values_;
  std::map<int, Span> spans_;
};

// The functions that lower one node and return its result, by the node's kind.
using Rules = std::map<std::string, Value (*)(Lowering&, const graph::Node&)>;
Rules rules_within_frames();
Rules rules_across_frames();
Rules rules_of_attention();

// x less its mean over the `axes`, with zeros for padding; the sum of its squares; and the count of
// terms in such a sum. x is [batch, frames, width].
struct Centred {
  Value x, squares, count;
};
Centred centred(Lowering& lowering, const Value& x, graph::Axis frames, const Dimensions& axes);

inline const graph::Shape& result_shape(const graph::Node& node) {
  return node.graph->tensors()[node.outputs.front()].shape;
}

}  // namespace headroom::interop::onnx
