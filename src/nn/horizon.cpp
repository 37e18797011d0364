#include "nn/horizon.h"

#include "ops/conv/convolution.h"

namespace headroom::nn {

using graph::Tensor;

Horizon::Horizon(graph::Graph& graph, graph::MaskChoice masks, const Stream* stream)
    : graph_(&graph), masks_(std::move(masks)), stream_(stream) {
  if (stream != nullptr) masks_ = stream->chunking.mask();
}

Horizon Horizon::slower(int factor) const {
  Horizon slow = *this;
  for (kernels::AttentionMask& mask : slow.masks_.masks) {
    if (mask.left > 0) mask.left /= factor;
    if (mask.chunked) mask.right = mask.chunk() / factor - 1;
  }
  return slow;
}

ops::Past Horizon::past(int most) const {
  const graph::AffineLength seen{
      .base = stream_->earlier_chunks, .scale = limits().chunk(), .least = 0};
  return {graph_->storage_axis(seen), most};
}

Tensor Horizon::chunk_of(Tensor x) const {
  return stream_ != nullptr ? ops::without_past(x, past(stream_->margin), stream_->chunk) : x;
}

graph::Axis Horizon::key_frames(graph::Axis frames) const {
  if (stream_ == nullptr) return frames;
  return graph_->derived_axis({.offset = limits().left + limits().chunk()});
}

ops::Heads Horizon::visible(const ops::Heads& heads) const {
  if (stream_ == nullptr || limits().left == 0) return heads;
  return {ops::with_past(heads.tensor, past(limits().left), heads.first_column, heads.columns()),
          heads.count, heads.width};
}

Tensor Horizon::causal_conv1d(Tensor x, graph::Parameter weight, graph::Parameter bias) const {
  if (stream_ == nullptr || weight.columns() == 1) return ops::causal_conv1d(x, weight, bias);
  const ops::Past earlier = past(weight.columns() - 1);
  const Tensor convolved =
      ops::causal_conv1d(ops::with_past(x, earlier, 0, x.width()), weight, bias);
  return ops::without_past(convolved, earlier, x.axis());
}

}  // namespace headroom::nn
