#pragma once

#include "graph/ir/graph.h"

// Ops for a graph that runs on one chunk of some streams at a time. They have no gradient.
namespace headroom::ops {

// The frames before a chunk that an op uses: as many as the stream has had, up to a limit.
struct Past {
  graph::Axis seen;  // Its length is the number of earlier frames, and is the same in all streams.
  int most;
};

// Some columns of x, with their past frames before them. It keeps those in a cache.
graph::Tensor with_past(graph::Tensor x, Past past, int first_column, int columns);

// The frames of x that follow its past ones, as far as `frames` goes.
graph::Tensor without_past(graph::Tensor x, Past past, graph::Axis frames);

}  // namespace headroom::ops
