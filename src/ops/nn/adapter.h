#pragma once

#include "graph/runtime/context.h"

namespace headroom::ops {

// A low-rank adapter (LoRA; Hu et al., 2022). It adds scale * up * down to a layer's weight.
struct Adapter {
  graph::Parameter down, up;  // [rank, inputs] and [outputs, rank]
  double scale = 1;
  double dropout = 0;  // On the adapter's input, and not on the layer's.

  explicit operator bool() const { return static_cast<bool>(down); }
};

// The arguments of a node that has an adapter.
graph::Arguments with_adapter(const graph::Arguments& arguments, const Adapter& adapter);

// An adapter's share of a linear layer's work. Each pass adds to what the layer has written.
class AdapterPasses {
 public:
  // Declares the adapter's parameters, so the node must not have its result yet.
  explicit AdapterPasses(graph::Node& node);

  void measure_workspace(Carver& memory, const graph::Sizes& sizes, graph::Tensor x) const;
  void forward(graph::Context& c, graph::Tensor x, graph::Tensor y) const;
  void backward(graph::Context& c, graph::Tensor x, graph::Tensor y) const;

 private:
  struct Workspace {
    Matrix dropped, low;
  };

  Workspace take_workspace(Carver& memory, const graph::Sizes& sizes, graph::Tensor x) const;
  Matrix project_down(graph::Context& c, const Workspace& w, graph::Tensor x) const;

  Adapter adapter_;
};

// A weight as a tensor, with its adapter merged in if it has one. It has no gradient.
graph::Tensor copy_of_weight(graph::Graph& graph, graph::Parameter weight,
                             const Adapter& adapter = {});

}  // namespace headroom::ops
