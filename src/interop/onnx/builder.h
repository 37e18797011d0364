#pragma once

#include "formats/onnx_file.h"

// Writes the nodes of an ONNX model as expressions.
namespace headroom::interop::onnx {

using formats::Dimensions;
using formats::OnnxModel;
using Type = OnnxModel::Type;
using Attributes = std::map<std::string, OnnxModel::Attribute>;

class Builder;

// A tensor of the model. A default one is absent.
struct Value {
  Builder* builder = nullptr;
  std::string name;

  explicit operator bool() const { return builder != nullptr; }
};

class Builder {
 public:
  OnnxModel model;
  std::string scope;  // It starts the names of new nodes.

  Value input(const std::string& name, Type type, std::vector<OnnxModel::Dimension> shape);
  // A list of integers, which is this one unless it is given.
  Value optional_input(const std::string& name, int64_t fallback);
  void output(const std::string& name, const Value& value, Type type,
              std::vector<OnnxModel::Dimension> shape);

  std::vector<Value> node(const std::string& op, const std::vector<Value>& inputs,
                          Attributes attributes, int outputs);

  // Asking twice for the same name or the same values gives the same constant.
  Value weight(const std::string& name, Dimensions shape,
               std::function<std::vector<float>()> values);
  Value integers(const Dimensions& values);
  Value integer(int64_t value);
  Value real(double value);
  Value reals(const std::vector<float>& values);
  Value doubles(const std::vector<double>& values);

 private:
  template <class Number>
  Value constant(Type type, const std::vector<Number>& values, bool is_scalar);

  std::map<std::string, Value> constants_;
};

Value op(const std::string& kind, const std::vector<Value>& inputs, Attributes attributes = {});

inline Value operator+(const Value& a, const Value& b) { return op("Add", {a, b}); }
inline Value operator-(const Value& a, const Value& b) { return op("Sub", {a, b}); }
inline Value operator*(const Value& a, const Value& b) { return op("Mul", {a, b}); }
inline Value operator/(const Value& a, const Value& b) { return op("Div", {a, b}); }
// Of two conditions, either of which may be absent.
inline Value both(const Value& a, const Value& b) { return a && b ? op("And", {a, b}) : a ? a : b; }

inline constexpr int64_t kEnd = INT64_MAX;
Value slice(const Value& x, int axis, int64_t first, int64_t end);
Value slice(const Value& x, int axis, const Value& first, const Value& end);
// In a shape, 0 keeps a dimension and -1 takes the rest.
Value reshape(const Value& x, const Dimensions& shape);
Value transpose(const Value& x, const Dimensions& order);
Value unsqueeze(const Value& x, const Dimensions& axes);
Value concat(const std::vector<Value>& parts, int axis);
Value cast(const Value& x, Type type);
Value sum(const Value& x, const Dimensions& axes);  // It keeps the axes.
Value at_least(const Value& integers, int64_t least);

// Sizes are lists of one integer, so that they can be joined into shapes.
Value size_of(const Value& x, int axis);
// The integers from 0 to before `size`.
Value places(const Value& size);

}  // namespace headroom::interop::onnx
