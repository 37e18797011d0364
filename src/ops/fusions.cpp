#include "ops/fusions.h"

#include <array>

#include "ops/conv/convolution.h"

namespace headroom::ops {
namespace {

using graph::Node;
using graph::Rewriter;

bool drops_nothing(const Node& node) { return node.get<double>("dropout") == 0; }

// Whether a pointwise node does only what its kind says, with nothing fused into it yet.
bool is_unfused(const Node& node) {
  return !node.get<Parameter>("bias") &&
         (node.kind == "dropout" || (drops_nothing(node) && node.get<double>("scale") == 1));
}

// Dropout joins the activation before it, or the residual sum after it. The fused node draws the
// dropout's own random numbers, so the mask stays the same.
void fuse_dropout(Rewriter& rewriter, const Node& node) {
  if ((node.kind != "dropout" && node.kind != "residual") || !is_unfused(node)) return;
  const Node* source = rewriter.sole_source(node, "x");
  if (source == nullptr) return;
  if (node.kind == "residual" && source->kind == "dropout" && is_unfused(*source)) {
    rewriter.replace(node, source->site, node,
                     source->arguments.with("residual", node.get<Tensor>("residual")));
    rewriter.remove(*source);
  } else if (node.kind == "dropout" && node.get<double>("scale") == 1 &&
             (source->kind == "activation" || source->kind == "GELU") && drops_nothing(*source)) {
    rewriter.replace(node, node.site, *source,
                     source->arguments.with("dropout", node.get<double>("dropout")));
    rewriter.remove(*source);
  }
}

// Moves a linear layer's bias into the pointwise op that follows. That op can sum the bias's
// gradient while it writes its input's gradient, which saves the linear layer a second read.
void fuse_bias(Rewriter& rewriter, const Node& node) {
  if ((node.kind != "activation" && node.kind != "residual") || node.get<Parameter>("bias")) return;
  const Node* source = rewriter.sole_source(node, "x");
  // A pointwise op takes all of a frame's rows as one, so it cannot add a bias to an image.
  if (source == nullptr || source->kind != "linear" || node.get<Tensor>("x").shape.fold != 1)
    return;
  const Parameter bias = source->get<Parameter>("bias");
  if (!bias) return;
  rewriter.replace(*source, source->site, *source, source->arguments.with("bias", Parameter{}));
  rewriter.replace(node, node.site, node, node.arguments.with("bias", bias));
}

// BatchNorm applies the SiLU that follows it, so the normalised values are never stored.
void fuse_norm_activation(Rewriter& rewriter, const Node& node) {
  if (node.kind != "activation" || !is_unfused(node) ||
      node.get<kernels::Activation>("activation") != kernels::Activation::kSilu)
    return;
  const Node* source = rewriter.sole_source(node, "x");
  if (source == nullptr || source->kind != "batch norm" || source->get<bool>("silu")) return;
  rewriter.replace(node, node.site, *source, source->arguments.with("silu", true));
  rewriter.remove(*source);
}

// The image after the first convolution is by far the largest tensor of a model that subsamples
// with depthwise convolutions. The fused op computes each of its values where it is needed.
void fuse_stem(Rewriter& rewriter, const Node& node) {
  if (node.kind != "depthwise 3x3 convolution") return;
  const Node* source = rewriter.sole_source(node, "x");
  if (source == nullptr || source->kind != "first convolution") return;
  rewriter.replace(node, node.site, [&] {
    stem_and_depthwise_conv2d(source->get<Tensor>("x").flattened(),
                              source->get<Parameter>("weight"), source->get<Parameter>("bias"),
                              node.get<Parameter>("weight"), node.get<Parameter>("bias"));
  });
  rewriter.remove(*source);
}

constexpr std::array kFusions = {graph::GraphPass{"fuse_dropout", fuse_dropout},
                                 graph::GraphPass{"fuse_bias", fuse_bias},
                                 graph::GraphPass{"fuse_norm_activation", fuse_norm_activation},
                                 graph::GraphPass{"fuse_stem", fuse_stem}};

}  // namespace

std::span<const graph::GraphPass> fusions() { return kFusions; }

}  // namespace headroom::ops
