#include "families/whisper/layers.h"

#include "ops/nn/gelu.h"

namespace headroom::whisper {

// The keys have no bias, since it would not change the softmax.
Attention::Attention(const nn::Module& block, const std::string& name, int width, int head_count)
    : heads(head_count),
      norm(block / (name + "_layer_norm"), width),
      q(block / name / "q_proj", {width, width}),
      k(block / name / "k_proj", {width, width}, false),
      v(block / name / "v_proj", {width, width}),
      out(block / name / "out_proj", {width, width}) {}

Tensor Attention::branch(Tensor queries, const KeysAndValues& source, kernels::AttentionMask mask,
                         const nn::Mode& mode) const {
  const Tensor mixed = ops::attention(
      ops::as_heads(queries, heads), ops::as_heads(source.keys, heads),
      ops::as_heads(source.values, heads), mask, {}, {.dropout = mode.dropout.attention});
  return ops::dropout(out(mixed), mode.dropout.encoder);
}

Tensor Attention::add_over_itself(Tensor x, kernels::AttentionMask mask,
                                  const nn::Mode& mode) const {
  const Tensor normed = norm(x), queries = q(normed);
  return ops::residual(x, branch(queries, project(normed), mask, mode));
}

Tensor Attention::add_over(Tensor x, const KeysAndValues& source, const nn::Mode& mode) const {
  return ops::residual(x, branch(q(norm(x)), source, {}, mode));
}

FeedForward::FeedForward(const nn::Module& block, int width, int hidden)
    : norm(block / "final_layer_norm", width),
      expand(block / "fc1", {hidden, width}),
      contract(block / "fc2", {width, hidden}) {}

Tensor FeedForward::add_to(Tensor x, const nn::Mode& mode) const {
  const Tensor hidden = ops::dropout(ops::gelu(expand(norm(x))), mode.dropout.activation);
  return ops::residual(x, ops::dropout(contract(hidden), mode.dropout.encoder));
}

}  // namespace headroom::whisper
