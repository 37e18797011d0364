#include "ops/conv/dense_conv1d.h"

#include <algorithm>
#include <bit>

#include "graph/runtime/context.h"
#include "kernels/conv/dense_conv1d.h"
#include "ops/nn/bias.h"
#include "ops/nn/frame_rate.h"

namespace headroom::ops {
namespace {

using graph::Axis;
using graph::Context;
using graph::Pass;
using graph::Sizes;
using graph::Tensor;

constexpr auto kDenseConv1dFields = [](DenseConv1d& options, auto visit) {
  visit("weight", options.weight);
  visit("bias", options.bias);
  visit("gain", options.gain);
  visit("stride", options.stride);
  visit("groups", options.groups);
  visit("is_centered", options.is_centered);
};

int taps_of(const Tensor& x, const DenseConv1d& options) {
  return options.weight.columns() / (x.width() / options.groups);
}

Axis output_axis(const Tensor& x, const DenseConv1d& options) {
  if (options.is_centered) return every_nth(x, options.stride);
  return x.graph->derived_axis({.base = x.axis(),
                                .offset = options.stride - taps_of(x, options),
                                .divisor = options.stride});
}

// The utterances are laid along one line, in slots of `stride` frames, with enough empty slots
// between them that no window spans two. The device convolves that line a tile at a time, so it
// sees only a few shapes, whatever the lengths are.
class DenseConvolution final : public graph::Op {
 public:
  explicit DenseConvolution(graph::Node& node)
      : options_(node.arguments.read_fields<DenseConv1d>(kDenseConv1dFields)),
        taps_(taps_of(node.get<Tensor>("x"), options_)),
        x_(node.input("x", {.reads = learns(), .accumulates = true})),
        weight_(node.parameter("weight")),
        gain_(node.parameter("gain")),
        bias_(node.parameter("bias")),
        y_(node.result({output_axis(x_, options_), weight_.rows})),
        slots_(node.use(node.graph->derived_axis({.base = y_.axis(), .offset = gap()}))) {
    node.require(weight_.columns() * options_.groups == taps_ * x_.width() &&
                     y_.width() % options_.groups == 0 && x_.shape.fold == 1,
                 "the weight does not match the input's width");

    node.fast_path = {FastPath::kConvolution, x_.width(), y_.width(),
                      options_.groups,        taps_,      options_.stride};
  }

  void measure_workspace(Carver& memory, const Sizes& sizes, Pass pass) const override {
    take_workspace(memory, sizes, pass);
  }

  void forward(Context& c) const override {
    const Workspace w = take_workspace(c.workspace(), c.sizes(), Pass::kForward);
    c.run(kernels::OrderTaps{taps(c, w), w.weight});
    for_each_tile(c.sizes(), [&](int first, const ConvolutionShape& shape) {
      c.run(kernels::GatherLine{input_line(c, first, shape, c.value(x_).data, w)});
      c.device().convolve({shape, ConvolutionPass::kResult, w.x, w.weight, w.y, w.device});
      c.run(kernels::ScatterLine{output_line(c, first, shape, c.value(y_).data, w),
                                 c.value(bias_).data, false});
    });
  }

  void backward(Context& c) const override {
    const Workspace w = take_workspace(c.workspace(), c.sizes(), Pass::kBackward);
    const Pointer dx = c.gradient(x_).data;
    const Pointer dy = c.gradient(y_).data;
    c.run(kernels::OrderTaps{taps(c, w), w.weight});
    if (learns()) c.device().zero(w.dweight, weight_.size * size_of(wide(c.type())));
    if (dx && !c.accumulates(x_)) c.device().zero(dx, x_.shape.bytes(c.sizes()));

    for_each_tile(c.sizes(), [&](int first, const ConvolutionShape& shape) {
      using enum ConvolutionPass;
      c.run(kernels::GatherLine{output_line(c, first, shape, dy, w)});
      if (learns()) {
        c.run(kernels::GatherLine{input_line(c, first, shape, c.value(x_).data, w)});
        c.device().convolve({shape, kWeightGradient, w.x, w.dweight, w.y, w.device});
      }
      if (!dx) return;
      // No window reaches the end of the last slot, unless the stride divides the taps.
      const int64_t reached = shape.input_rows() * x_.width();
      c.device().zero(w.x.plus(reached, c.type()),
                      (input_size(shape) - reached) * size_of(c.type()));
      c.device().convolve({shape, kInputGradient, w.x, w.weight, w.y, w.device});
      c.run(kernels::ScatterLine{input_line(c, first, shape, dx, w), {}, true});
    });

    if (learns()) {
      c.run(kernels::OrderTapsGradient{taps(c, w), w.dweight, w.sums, c.gradient(weight_).data,
                                       c.gradient(gain_).data});
    }
    add_bias_gradient(c, y_, bias_);
  }

 private:
  struct Workspace {
    Pointer weight, norms, x, y, device, dweight, sums;
  };

  bool learns() const {
    return !options_.weight.frozen() || (options_.gain && !options_.gain.frozen());
  }
  // The number of slots that a window reaches into, beyond its own.
  int gap() const { return ceil_div(taps_, options_.stride) - 1; }
  int64_t input_size(const ConvolutionShape& shape) const {
    return int64_t{shape.rows + gap()} * options_.stride * x_.width();
  }

  // The first of the tiles that cover `slots`. No later tile is larger. On a GPU the number of rows
  // is a power of two, because cuDNN builds a plan for each shape.
  ConvolutionShape next_tile(const Sizes& sizes, int64_t slots) const {
    constexpr int64_t kFewestRows = 16, kFewestGpuRows = 1024;
    const int64_t row_bytes = (int64_t{options_.stride} * x_.width() + y_.width()) * 8;
    int64_t rows = std::min(slots, std::max(sizes.platform().tile_bytes / row_bytes, kFewestRows));
    if (sizes.platform().device == DeviceKind::kCuda) {
      rows = static_cast<int64_t>(std::bit_floor<uint64_t>(std::max(rows, kFewestGpuRows)));
    }
    return {sizes.type(),          x_.width(), y_.width(), taps_, options_.stride, options_.groups,
            static_cast<int>(rows)};
  }

  template <class Visit>
  void for_each_tile(const Sizes& sizes, const Visit& visit) const {
    const int64_t slots = sizes.total(slots_) - gap();
    for (int first = 0; first < slots;) {
      const ConvolutionShape shape = next_tile(sizes, slots - first);
      visit(first, shape);
      first += shape.rows;
    }
  }

  Workspace take_workspace(Carver& memory, const Sizes& sizes, Pass pass) const {
    const ConvolutionShape largest = next_tile(sizes, sizes.total(slots_) - gap());
    const DType type = sizes.type();
    return {memory.take(weight_.size, type),
            memory.take(taps_, wide(type)),
            memory.take(input_size(largest), type),
            memory.take(int64_t{largest.rows} * y_.width(), type),
            memory.take_bytes(sizes.platform().device == DeviceKind::kCuda
                                  ? cuda_convolution_bytes(largest)
                                  : tapwise_convolution_bytes(largest)),
            memory.take(pass == Pass::kBackward ? weight_.size : 0, wide(type)),
            memory.take(taps_, wide(type))};
  }

  kernels::Taps taps(const Context& c, const Workspace& w) const {
    return {
        y_.width(), x_.width() / options_.groups, taps_, c.value(weight_).data, c.value(gain_).data,
        w.norms};
  }
  kernels::Line input_line(const Context& c, int first, const ConvolutionShape& shape,
                           Pointer packed, const Workspace& w) const {
    return {.slots = c.ragged(slots_),
            .frames = c.ragged(x_.axis()),
            .first_slot = first,
            .slot_count = shape.rows + gap(),
            .frames_per_slot = options_.stride,
            .padding = options_.is_centered ? taps_ / 2 : 0,
            .width = x_.width(),
            .packed = packed,
            .values = w.x};
  }
  kernels::Line output_line(const Context& c, int first, const ConvolutionShape& shape,
                            Pointer packed, const Workspace& w) const {
    return {
        c.ragged(slots_), c.ragged(y_.axis()), first, shape.rows, 1, 0, y_.width(), packed, w.y};
  }

  DenseConv1d options_;
  int taps_;
  Tensor x_;
  graph::Parameter weight_, gain_, bias_;
  Tensor y_;
  Axis slots_;
};

}  // namespace

Tensor dense_conv1d(Tensor x, const DenseConv1d& options) {
  return x.graph->add<DenseConvolution>(
      "convolution", graph::Arguments{{"x", x}}.with_fields(options, kDenseConv1dFields));
}

}  // namespace headroom::ops
