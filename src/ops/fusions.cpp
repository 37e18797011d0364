#include "ops/fusions.h"

#include <array>

#include "ops/attention/attention.h"
#include "ops/conv/convolution.h"
#include "ops/conv/gated_convolution.h"
#include "ops/nn/normalization.h"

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

// BatchNorm applies the SiLU that follows it, and LayerNorm the GELU, so the normalised values are
// never stored.
void fuse_norm_activation(Rewriter& rewriter, const Node& node) {
  const bool is_gelu = node.kind == "GELU" && drops_nothing(node);
  const bool is_silu = node.kind == "activation" && is_unfused(node) &&
                       node.get<kernels::Activation>("activation") == kernels::Activation::kSilu;
  if (!is_gelu && !is_silu) return;
  const char* const flag = is_gelu ? "gelu" : "silu";
  const Node* source = rewriter.sole_source(node, "x");
  if (source == nullptr || source->kind != (is_gelu ? "layer norm" : "batch norm") ||
      source->get<bool>(flag))
    return;
  rewriter.replace(node, node.site, *source, source->arguments.with(flag, true));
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

// The GLU's result is never stored, and the convolution gathers BatchNorm's statistics as it goes.
void fuse_gated_convolution(Rewriter& rewriter, const Node& node) {
  const bool is_norm = node.kind == "batch norm";
  if (!is_norm && (node.kind != "depthwise convolution" || node.get<int>("stride") != 1 ||
                   node.get<int>("dilation") != 1))
    return;
  const Node* source = rewriter.sole_source(node, "x");
  if (source == nullptr || source->kind != (is_norm ? kGatedConvolution : "glu")) return;
  rewriter.replace(node, node.site, [&] {
    (is_norm ? add_gated_convolution_and_norm : add_gated_convolution)(*source, node);
  });
  rewriter.remove(*source);
}

// A linear layer adds its bias for free, but must read its result's whole gradient once more to sum
// the bias's. These ops can sum that gradient while they write it.
void fuse_bias_gradient(Rewriter& rewriter, const Node& node) {
  const bool is_attention = node.kind.ends_with("attention");
  const bool can_sum = (is_attention && reads_one_projection(node)) ||
                       (node.kind == "GELU" && node.get<Tensor>("x").shape.fold == 1) ||
                       node.kind.starts_with(kGatedConvolution);
  if (!can_sum) return;
  const Node* source = rewriter.sole_source(node, is_attention ? "q" : "x");
  if (source == nullptr || source->kind != "linear") return;
  const Parameter bias = source->get<Parameter>("bias");
  if (!bias || bias.frozen()) return;
  rewriter.replace(*source, source->site, *source,
                   source->arguments.with("bias", Parameter{}).with("forward_bias", bias));
  rewriter.replace(node, node.site, node, node.arguments.with("input_bias", bias));
}

// A residual sum also computes the LayerNorm that reads it, and both passes save a trip through
// memory.
void fuse_residual_norm(Rewriter& rewriter, const Node& node) {
  if (node.kind != "layer norm" || node.get<bool>("gelu") || node.get<Tensor>("x").shape.fold != 1)
    return;
  const Node* source = rewriter.mergeable_source(node, "x");
  if (source == nullptr || source->kind != "residual") return;
  rewriter.merge(*source, node, [&] { add_residual_and_norm(*source, node); });
}

constexpr std::array kFusions = {graph::GraphPass{"fuse_dropout", fuse_dropout},
                                 graph::GraphPass{"fuse_bias", fuse_bias},
                                 graph::GraphPass{"fuse_norm_activation", fuse_norm_activation},
                                 graph::GraphPass{"fuse_stem", fuse_stem},
                                 graph::GraphPass{"fuse_gated_convolution", fuse_gated_convolution},
                                 graph::GraphPass{"fuse_bias_gradient", fuse_bias_gradient},
                                 graph::GraphPass{"fuse_residual_norm", fuse_residual_norm}};

}  // namespace

std::span<const graph::GraphPass> fusions() { return kFusions; }

}  // namespace headroom::ops
