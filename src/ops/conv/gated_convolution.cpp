#include "ops/conv/gated_convolution.h"

#include <optional>

#include "kernels/conv/conv1d.h"
#include "kernels/conv/gated_convolution.h"
#include "kernels/nn/pointwise.h"
#include "ops/conv/taps_first.h"
#include "ops/nn/batch_norm_layer.h"
#include "ops/nn/bias.h"
#include "ops/nn/frame_tiles.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Node;
using graph::Pass;

std::optional<BatchNormLayer> norm_of(Node& node, graph::Shape shape) {
  if (node.kind != kGatedConvolutionAndNorm) return std::nullopt;
  return BatchNormLayer(node, shape);
}

// The GLU's result is never kept. An override holds it in shared memory, and the plain kernels
// compute it again for the backward pass.
class GatedConvolution final : public graph::Op {
 public:
  explicit GatedConvolution(Node& node)
      : x_(node.input("x", {.reads = true})),
        shape_{x_.axis(), x_.width() / 2},
        input_bias_(node.parameter("input_bias")),
        weight_(node.parameter("conv_weight")),
        bias_(node.parameter("conv_bias")),
        norm_(norm_of(node, shape_)),
        tiles_(frame_tiles(node, x_.axis())),
        y_(node.result(shape_)),
        convolved_(norm_ ? node.saved(shape_) : y_) {
    if (norm_) norm_->save_moments(node);
  }

  void measure_workspace(Carver& memory, const graph::Sizes& sizes, Pass pass) const override {
    take_workspace(memory, sizes, pass);
    if (norm_ && pass == Pass::kBackward) norm_->take_sums(memory, sizes);
    memory.take(weight_.size, sizes.type());
  }

  void forward(Context& c) const override {
    const Workspace w = take_workspace(c.workspace(), c.sizes(), Pass::kForward);
    const Pointer convolved = c.value(convolved_).data;
    const bool is_fused =
        c.run_override(kernels::GatedConvolutionForward{describe(c), convolved, w.tile_moments});
    if (!is_fused) {
      c.run(kernels::GluForward{c.value(x_).data, w.gated, c.rows(x_), shape_.width});
      c.run(kernels::DepthwiseConv1d{window(c), w.gated, convolved, taps_first(c, weight_, taps()),
                                     c.value(bias_).data, false});
    }
    if (!norm_) return;
    kernels::BatchNormForward normalize = norm_->forward(c, convolved, c.value(y_).data);
    if (is_fused) {
      normalize.tile_moments = w.tile_moments;
      normalize.tiles = c.ragged(tiles_);
    }
    c.run(normalize);
  }

  void backward(Context& c) const override {
    const Workspace w = take_workspace(c.workspace(), c.sizes(), Pass::kBackward);
    const Pointer dy = c.gradient(y_).data;
    kernels::GatedConvolutionBackward fused{describe(c),
                                            dy,
                                            c.gradient(x_).data,
                                            c.gradient(weight_).data,
                                            c.gradient(bias_).data,
                                            c.gradient(input_bias_).data};
    const bool is_fused = c.device().has_override(c.type(), fused);
    if (norm_) {
      const kernels::BatchNormBackward normalize =
          norm_->backward(c, c.value(convolved_).data, dy, is_fused ? Pointer{} : w.dconvolved);
      c.run(normalize);
      fused.norm = normalize.norm;
      fused.norm_sums = normalize.sums;
    }
    if (!c.run_override(fused)) differentiate_plainly(c, norm_ ? w.dconvolved : dy, w.gated);
  }

 private:
  struct Workspace {
    Pointer gated, dconvolved, tile_moments;
  };

  Workspace take_workspace(Carver& memory, const graph::Sizes& sizes, Pass pass) const {
    Workspace w{memory.take_bytes(shape_.bytes(sizes))};
    if (norm_ && pass == Pass::kBackward) w.dconvolved = memory.take_bytes(shape_.bytes(sizes));
    if (norm_ && pass == Pass::kForward && sizes.platform().device == DeviceKind::kCuda)
      w.tile_moments = memory.take(2 * sizes.total(tiles_) * shape_.width, wide(sizes.type()));
    return w;
  }

  // `gated` holds the GLU's result, and then its gradient.
  void differentiate_plainly(Context& c, Pointer dconvolved, Pointer gated) const {
    const int rows = c.rows(x_);
    if (!weight_.frozen()) {
      c.run(kernels::GluForward{c.value(x_).data, gated, rows, shape_.width});
      c.run(kernels::DepthwiseConv1dWeightGradient{
          window(c), gated, dconvolved, c.gradient(weight_).data, c.gradient(bias_).data});
    } else if (bias_ && !bias_.frozen()) {
      c.run(kernels::AddColumnSums{dconvolved, c.gradient(bias_).data, rows, shape_.width,
                                   shape_.width});
    }
    if (!c.gradient(x_).data) return;
    c.run(kernels::DepthwiseConv1d{
        window(c), dconvolved, gated, taps_first(c, weight_, taps()), {}, true});
    c.run(kernels::GluBackward{c.value(x_).data, gated, c.gradient(x_).data, rows, shape_.width});
    add_bias_gradient(c, x_, input_bias_);
  }

  int taps() const { return weight_.columns(); }
  kernels::Conv1dWindow window(const Context& c) const {
    return {c.ragged(x_.axis()), c.ragged(x_.axis()), shape_.width, taps(), 1, 1};
  }
  kernels::GatedConvolution describe(Context& c) const {
    return {c.ragged(x_.axis()), c.ragged(tiles_),      shape_.width,       taps(),
            c.value(x_).data,    c.value(weight_).data, c.value(bias_).data};
  }

  Tensor x_;
  graph::Shape shape_;
  Parameter input_bias_, weight_, bias_;
  std::optional<BatchNormLayer> norm_;
  graph::Axis tiles_;
  Tensor y_, convolved_;
};

}  // namespace

void add_gated_convolution(const Node& glu, const Node& convolution) {
  glu.graph->add<GatedConvolution>(std::string(kGatedConvolution),
                                   {{"x", glu.get<Tensor>("x")},
                                    {"input_bias", Parameter{}},
                                    {"conv_weight", convolution.get<Parameter>("weight")},
                                    {"conv_bias", convolution.get<Parameter>("bias")}});
}

void add_gated_convolution_and_norm(const Node& gated, const Node& norm) {
  graph::Arguments both = norm.arguments;
  for (const graph::Arguments::Entry& entry : gated.arguments.entries())
    both = both.with(entry.name, entry.value);
  gated.graph->add<GatedConvolution>(std::string(kGatedConvolutionAndNorm), both);
}

}  // namespace headroom::ops
