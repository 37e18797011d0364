#pragma once

#include "graph/ir/graph.h"

namespace headroom::ops {

// Some of a tensor's columns, read as `count` heads of `width` columns each, side by side.
struct Heads {
  graph::Tensor tensor;
  int count = 0, width = 0;
  int first_column = 0;

  explicit operator bool() const { return static_cast<bool>(tensor); }
  graph::Axis axis() const { return tensor.axis(); }
  int columns() const { return count * width; }
  // The heads that follow these in the same tensor.
  Heads next() const { return {tensor, count, width, first_column + columns()}; }
};

// All of a tensor's columns.
inline Heads as_heads(graph::Tensor x, int count) {
  if (x.width() % count != 0) throw std::logic_error("the heads do not divide the width");
  return {x, count, x.width() / count};
}

struct QueriesKeysValues {
  Heads q, k, v;
};

// For the result of one projection that makes the queries, the keys and the values, in that order.
inline QueriesKeysValues split_heads(graph::Tensor qkv, int count) {
  const Heads q{qkv, count, as_heads(qkv, 3 * count).width};
  return {q, q.next(), q.next().next()};
}

}  // namespace headroom::ops
