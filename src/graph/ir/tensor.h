#pragma once

#include <cstdint>

#include "graph/ir/sizes.h"

namespace headroom::graph {

enum class Element {
  kModel,  // The precision that the model runs in.
  kWide,   // The type in which that precision accumulates.
  kFloat,
  kDouble,
  kInt32,
  kByte,
};

// A matrix of total(axis) * fold rows. An image [frames, bins, channels] has a fold of `bins`.
struct Shape {
  Axis axis;
  int width = 1;
  int fold = 1;
  Element element = Element::kModel;

  bool operator==(const Shape&) const = default;
  int64_t rows(const Sizes& sizes) const { return sizes.total(axis) * fold; }
  int64_t elements(const Sizes& sizes) const { return rows(sizes) * width; }
  bool is_real() const { return element != Element::kInt32 && element != Element::kByte; }
  // The storage type, for a shape of floating-point elements.
  DType type(const Sizes& sizes) const {
    if (element == Element::kModel) return sizes.type();
    if (element == Element::kWide) return wide(sizes.type());
    return element == Element::kDouble ? DType::kF64 : DType::kF32;
  }
  int64_t bytes(const Sizes& sizes) const {
    return elements(sizes) * (element == Element::kByte ? 1 : size_of(type(sizes)));
  }
};

// A value in a graph. It has no memory until a micro-batch is laid out.
struct Tensor {
  Graph* graph = nullptr;
  int id = -1;
  Shape shape;

  explicit operator bool() const { return graph != nullptr; }
  Axis axis() const { return shape.axis; }
  int width() const { return shape.width; }
  // The same elements, with each frame's rows side by side.
  Tensor flattened() const {
    return {graph, id, {shape.axis, shape.width * shape.fold, 1, shape.element}};
  }
};

}  // namespace headroom::graph
