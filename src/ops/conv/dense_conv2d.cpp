#include "ops/conv/dense_conv2d.h"

#include <algorithm>

#include "ops/nn/bias.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Parameter;
using graph::Pass;
using graph::Sizes;
using graph::Tensor;
using kernels::Stepping;

constexpr int kTaps = 9;

graph::Shape convolved(const Tensor& x, int channels, Stepping time, Stepping frequency) {
  const graph::Axis frames = x.graph->derived_axis(convolved_lengths(x.axis(), time));
  return {frames, channels, static_cast<int>(convolved_length(x.shape.fold, frequency))};
}

// An im2col convolution, which holds the patches of only one tile of frames at a time.
class DenseConv2d final : public graph::Op {
 public:
  explicit DenseConv2d(graph::Node& node)
      : time_{node.get<int>("time_stride"), node.get<int>("time_padding"),
              node.get<int>("time_end_padding")},
        frequency_{node.get<int>("frequency_stride"), node.get<int>("frequency_padding"),
                   node.get<int>("frequency_end_padding")},
        x_(node.input("x", {.reads = true})),
        weight_(node.parameter("weight")),
        bias_(node.parameter("bias")),
        y_(node.result(convolved(x_, weight_.rows, time_, frequency_))) {
    node.require(weight_.columns() == x_.width() * kTaps, "the weight has the wrong shape");
  }

  void measure_workspace(Carver& memory, const Sizes& sizes, Pass pass) const override {
    take_workspace(memory, sizes, pass);
  }

  void forward(Context& c) const override {
    const Workspace w = prepare(c, Pass::kForward);
    for_each_tile(c, w,
                  [&](const kernels::Patches& /*tile*/, const Matrix& patches, int64_t first) {
                    c.multiply({.a = patches,
                                .b = w.weight.t(),
                                .result = c.value(y_).slice(first, patches.rows),
                                .bias = c.value(bias_).data});
                  });
  }

  void backward(Context& c) const override {
    const Workspace w = prepare(c, Pass::kBackward);
    const Pointer dx = c.gradient(x_).data;
    if (dx) c.device().zero(dx, x_.shape.bytes(c.sizes()));
    for_each_tile(c, w, [&](const kernels::Patches& tile, const Matrix& patches, int64_t first) {
      const Matrix dy = c.gradient(y_).slice(first, patches.rows);
      c.multiply({dy.t(), patches, w.dweight, first > 0});
      if (!dx) return;
      c.multiply({dy, w.weight, patches});  // The patches' buffer now holds their gradient.
      const int from = input_frame(c.sizes(), tile.first_frame, 0);
      const int to = input_frame(c.sizes(), tile.first_frame + tile.frames - 1, 2);
      c.run(kernels::Fold{tile, dx, from, to - from + 1});
    });
    c.device().run(w.dweight.type, kernels::Transpose{w.dweight.data, c.gradient(weight_).data,
                                                      weight_.rows, kTaps, x_.width(), true});
    add_bias_gradient(c, y_, bias_);
  }

 private:
  struct Workspace {
    Matrix patches;
    Matrix weight, dweight;  // In the patches' order: [outputs, taps, channels].
  };

  Workspace take_workspace(Carver& memory, const Sizes& sizes, Pass pass) const {
    const DType type = sizes.type();
    const int columns = weight_.columns();
    const int64_t frame_bytes = int64_t{y_.shape.fold} * columns * size_of(type);
    const int64_t frames =
        std::clamp<int64_t>(sizes.platform().tile_bytes / frame_bytes, 1, sizes.total(y_.axis()));
    return {memory.take_matrix(frames * y_.shape.fold, columns, type),
            memory.take_matrix(weight_.rows, columns, type),
            memory.take_matrix(pass == Pass::kBackward ? weight_.rows : 0, columns, wide(type))};
  }

  Workspace prepare(Context& c, Pass pass) const {
    const Workspace w = take_workspace(c.workspace(), c.sizes(), pass);
    c.run(kernels::Transpose{c.value(weight_).data, w.weight.data, weight_.rows, x_.width(), kTaps,
                             false});
    return w;
  }

  // Calls `visit(tile, its patches, its first row of the result)`.
  template <class Visit>
  void for_each_tile(Context& c, const Workspace& w, const Visit& visit) const {
    const int bins = y_.shape.fold;
    const int total = static_cast<int>(c.sizes().total(y_.axis()));
    const int capacity = static_cast<int>(w.patches.rows / bins);
    for (int first = 0; first < total; first += capacity) {
      const kernels::Patches tile{c.ragged(x_.axis()),
                                  c.ragged(y_.axis()),
                                  x_.shape.fold,
                                  bins,
                                  x_.width(),
                                  time_,
                                  frequency_,
                                  first,
                                  std::min(capacity, total - first),
                                  w.patches.data};
      c.run(kernels::Unfold{tile, c.value(x_).data});
      visit(tile, w.patches.slice(0, int64_t{tile.frames} * bins), int64_t{first} * bins);
    }
  }

  // The input frame that this tap of an output frame reads, clamped to its utterance. Both are
  // indices into the packed frames.
  int input_frame(const Sizes& sizes, int output_frame, int tap) const {
    const std::span<const int64_t> starts = sizes.offsets(y_.axis());
    const int utterance = static_cast<int>(
        std::upper_bound(starts.begin(), starts.end(), output_frame) - starts.begin() - 1);
    const int64_t frame = (output_frame - starts[utterance]) * time_.stride - time_.padding + tap;
    return static_cast<int>(sizes.offsets(x_.axis())[utterance] +
                            std::clamp<int64_t>(frame, 0, sizes.length(x_.axis(), utterance) - 1));
  }

  Stepping time_, frequency_;
  Tensor x_;
  Parameter weight_, bias_;
  Tensor y_;
};

}  // namespace

Tensor dense_conv2d(Tensor image, Parameter weight, Parameter bias, Stepping time,
                    Stepping frequency) {
  return image.graph->add<DenseConv2d>("3x3 convolution",
                                       {{"x", image},
                                        {"weight", weight},
                                        {"bias", bias},
                                        {"time_stride", time.stride},
                                        {"time_padding", time.padding},
                                        {"time_end_padding", time.end_padding},
                                        {"frequency_stride", frequency.stride},
                                        {"frequency_padding", frequency.padding},
                                        {"frequency_end_padding", frequency.end_padding}});
}

}  // namespace headroom::ops
