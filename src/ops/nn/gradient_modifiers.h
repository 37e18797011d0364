#pragma once

#include "base/ramp.h"
#include "graph/ir/graph.h"

// Ops that return x itself, at no cost, and change only the gradient in the backward pass. Their
// statistics are taken over a group of utterances, and `chance` is the probability that they act on
// a step.
namespace headroom::ops {

using graph::Tensor;

struct ColumnRange {
  int first = 0;
  int count = 0;  // 0 for all.
};

Tensor scale_gradient(Tensor x, double scale);

// Keeps each channel's share of positive values, and its mean absolute value, within bounds. Both
// are judged from its mean and variance, as if it were normal.
struct Balancing {
  Ramp least_positive, most_positive;
  Ramp least_size, most_size;
  Ramp chance;
  double strength = 0.04;
};
Tensor balance(Tensor x, const Balancing& balancing, ColumnRange columns = {});

// Keeps the channels' covariance from being ruled by a few directions: the mean of its squared
// eigenvalues should be below `limit` times the square of their mean.
struct Whitening {
  Ramp limit;
  Ramp chance;
  double strength = 0.01;
  int parts = 1;  // The channels are split into this many parts, each with its own covariance.
};
Tensor whiten(Tensor x, const Whitening& whitening, ColumnRange columns = {});

}  // namespace headroom::ops
