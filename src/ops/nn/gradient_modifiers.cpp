#include "ops/nn/gradient_modifiers.h"

#include <cmath>

#include "kernels/nn/balancer.h"
#include "kernels/nn/pointwise.h"
#include "kernels/nn/whitening.h"
#include "ops/nn/chance.h"
#include "ops/nn/grouping.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Node;
using graph::Pass;
using graph::Sizes;

constexpr auto kBalancingFields = [](Balancing& options, auto visit) {
  visit("least_positive", options.least_positive);
  visit("most_positive", options.most_positive);
  visit("least_size", options.least_size);
  visit("most_size", options.most_size);
  visit("chance", options.chance);
  visit("strength", options.strength);
};

constexpr auto kWhiteningFields = [](Whitening& options, auto visit) {
  visit("limit", options.limit);
  visit("chance", options.chance);
  visit("strength", options.strength);
  visit("parts", options.parts);
};

graph::Arguments on_columns(const Tensor& x, ColumnRange range) {
  return {{"x", x},
          {"first_column", range.first},
          {"columns", range.count > 0 ? range.count : x.width()}};
}

class Modifier : public graph::Op {
 public:
  Modifier(Node& node, bool reads)
      : x_(node.input_as_result("x", reads)),
        first_(node.get<int>("first_column")),
        width_(node.get<int>("columns")) {
    node.require(first_ + width_ <= x_.width(), "it has no such columns");
  }

  void forward(Context& /*context*/) const final {}

 protected:
  kernels::Columns values(Context& c) const { return columns_of(c.value(x_), first_, width_); }
  kernels::Columns gradient(Context& c) const { return columns_of(c.gradient(x_), first_, width_); }

  Tensor x_;
  int first_, width_;
};

class ScaleGradient final : public Modifier {
 public:
  explicit ScaleGradient(Node& node)
      : Modifier(node, false), scale_(static_cast<float>(node.get<double>("scale"))) {}

  void backward(Context& c) const override {
    const kernels::Pointwise scaling{c.ragged(x_.axis()), x_.flattened().width(),
                                     kernels::Activation::kIdentity, c.dropout(0), scale_};
    c.run(kernels::PointwiseBackward{scaling, {}, c.gradient(x_).data, c.gradient(x_).data});
  }

 private:
  float scale_;
};

class Balancer final : public Modifier {
 public:
  explicit Balancer(Node& node)
      : Modifier(node, true), b_(node.arguments.read_fields<Balancing>(kBalancingFields)) {}

  void measure_workspace(Carver& memory, const Sizes& sizes, Pass /*pass*/) const override {
    take_lines(memory, sizes);
  }

  void backward(Context& c) const override {
    const Pointer lines = take_lines(c.workspace(), c.sizes());
    if (!happens(c, b_.chance)) return;
    c.run(kernels::Balance{
        grouped_rows(c, x_), values(c), gradient(c), mean_for(now(c, b_.least_positive)),
        mean_for(now(c, b_.most_positive)), kRmsOverSize * now(c, b_.least_size),
        kRmsOverSize * now(c, b_.most_size), static_cast<float>(b_.strength), lines});
  }

 private:
  static constexpr float kRmsOverSize = 1.25331413732F;  // sqrt(pi / 2)

  // The mean, in standard deviations, at which a normal distribution has this share of positive
  // values. It uses icefall's rough inverse of the error function.
  static float mean_for(double positive) {
    constexpr double kSlope = 0.8139535143, kMargin = 5e-11;
    return static_cast<float>(kSlope / 2 *
                              std::log((positive + kMargin) / (1 - positive + kMargin)));
  }

  Pointer take_lines(Carver& memory, const Sizes& sizes) const {
    return take_by_group(memory, sizes, int64_t{3} * width_);
  }

  Balancing b_;
};

class Whitener final : public Modifier {
 public:
  explicit Whitener(Node& node)
      : Modifier(node, true), w_(node.arguments.read_fields<Whitening>(kWhiteningFields)) {
    node.require(width_ % w_.parts == 0, "the parts do not divide the channels");
  }

  void measure_workspace(Carver& memory, const Sizes& sizes, Pass /*pass*/) const override {
    take_workspace(memory, sizes);
  }

  // Only the device knows whether the limit is exceeded, so both matrix products always run. This
  // spares the host from waiting for the answer.
  void backward(Context& c) const override {
    const Workspace w = take_workspace(c.workspace(), c.sizes());
    if (!happens(c, w_.chance)) return;
    const kernels::GroupedRows rows = grouped_rows(c, x_);
    c.run(kernels::CentreColumns{rows, values(c), w.by_column, w.centred.data});
    for (int group = 0; group < rows.groups(); ++group) {
      const Matrix centred = of_group(c, w.centred, group);
      c.multiply({centred.t(), centred, w.covariances.item(first_part(group)), false, w_.parts});
    }
    c.run(kernels::WhiteningMatrices{rows.groups(), w_.parts, part_width(), now(c, w_.limit),
                                     w.covariances.data, w.by_column, w.mixing.data});
    for (int group = 0; group < rows.groups(); ++group) {
      c.multiply({of_group(c, w.centred, group), w.mixing.item(first_part(group)),
                  of_group(c, w.direction, group), false, w_.parts});
    }
    c.run(kernels::AddDirection{rows, gradient(c), w.direction.data,
                                static_cast<float>(w_.strength), w.by_column});
  }

 private:
  struct Workspace {
    Matrix centred, direction;
    Matrix covariances, mixing;  // One for each group and part.
    Pointer by_column;
  };

  int part_width() const { return width_ / w_.parts; }
  int64_t first_part(int group) const { return int64_t{group} * w_.parts; }

  Workspace take_workspace(Carver& memory, const Sizes& sizes) const {
    const DType type = sizes.type();
    const auto squares = [&](DType element) {
      return Matrix{memory.take(int64_t{sizes.groups()} * width_ * part_width(), element), element,
                    part_width(), part_width()};
    };
    return {memory.take_matrix(x_.shape.rows(sizes), width_, type),
            memory.take_matrix(x_.shape.rows(sizes), width_, wide(type)), squares(wide(type)),
            squares(type), take_by_group(memory, sizes, int64_t{2} * width_)};
  }

  // A group's rows, as a matrix for each part.
  Matrix of_group(const Context& c, const Matrix& all, int group) const {
    const auto first_row = [&](int index) {
      const int64_t utterance = c.sizes().offsets(graph::Graph::group_members())[index];
      return c.sizes().offsets(x_.axis())[utterance] * x_.shape.fold;
    };
    Matrix rows = all.slice(first_row(group), first_row(group + 1) - first_row(group));
    rows.columns = rows.batch_stride = part_width();
    return rows;
  }

  Whitening w_;
};

}  // namespace

Tensor scale_gradient(Tensor x, double scale) {
  if (scale == 1) return x;
  return x.graph->add<ScaleGradient>("gradient scale", on_columns(x, {}).with("scale", scale));
}

Tensor balance(Tensor x, const Balancing& balancing, ColumnRange columns) {
  if (balancing.chance.is_zero()) return x;
  return x.graph->add<Balancer>("balancer",
                                on_columns(x, columns).with_fields(balancing, kBalancingFields));
}

Tensor whiten(Tensor x, const Whitening& whitening, ColumnRange columns) {
  if (whitening.chance.is_zero()) return x;
  return x.graph->add<Whitener>("whitening",
                                on_columns(x, columns).with_fields(whitening, kWhiteningFields));
}

}  // namespace headroom::ops
